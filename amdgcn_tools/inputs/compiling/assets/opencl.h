// A stand-in for the part of ROCm's device library that nearly every OpenCL kernel needs, as clang's builtins.
// Any other function stays a call, and a kernel that makes one is reported as incomplete.
#define AMDGCN_INLINE static inline __attribute__((overloadable, always_inline, nodebug))
#define AMDGCN_AXES(builtin, beyond) (axis == 0 ? builtin##x() : axis == 1 ? builtin##y() : axis == 2 ? builtin##z() : beyond)

AMDGCN_INLINE size_t amdgcn_local_id(uint axis) { return AMDGCN_AXES(__builtin_amdgcn_workitem_id_, 0); }
AMDGCN_INLINE size_t amdgcn_group_id(uint axis) { return AMDGCN_AXES(__builtin_amdgcn_workgroup_id_, 0); }
AMDGCN_INLINE size_t amdgcn_local_size(uint axis) { return AMDGCN_AXES(__builtin_amdgcn_workgroup_size_, 1); }
AMDGCN_INLINE size_t amdgcn_global_size(uint axis) { return AMDGCN_AXES(__builtin_amdgcn_grid_size_, 1); }
AMDGCN_INLINE size_t amdgcn_num_groups(uint axis) {
  return (uint)amdgcn_global_size(axis) / (uint)amdgcn_local_size(axis);
}
AMDGCN_INLINE size_t amdgcn_global_offset(uint axis) {
  // Its place in the hidden arguments moved with version 5 of code objects.
  return ((constant size_t *)__builtin_amdgcn_implicitarg_ptr())[(__clang_major__ >= 18 ? 5 : 0) + axis];
}
AMDGCN_INLINE size_t amdgcn_global_id(uint axis) {
  uint own = (uint)amdgcn_group_id(axis) * (uint)amdgcn_local_size(axis) + (uint)amdgcn_local_id(axis);
  return own + amdgcn_global_offset(axis);
}
AMDGCN_INLINE void amdgcn_barrier(uint fences) {
  if (fences) __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  if (fences) __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

#define get_local_id amdgcn_local_id
#define get_group_id amdgcn_group_id
#define get_local_size amdgcn_local_size
#define get_global_size amdgcn_global_size
#define get_num_groups amdgcn_num_groups
#define get_global_offset amdgcn_global_offset
#define get_global_id amdgcn_global_id
#define barrier amdgcn_barrier
#define work_group_barrier amdgcn_barrier
#define mad(a, b, c) ((a) * (b) + (c))
#define fma(a, b, c) __builtin_elementwise_fma(a, b, c)
#define fabs(a) __builtin_elementwise_abs(a)
#define sqrt(a) __builtin_elementwise_sqrt(a)
#define AMDGCN_OF_TWO(builtin, a, b) __builtin_elementwise_##builtin(a, (__typeof__((a) + (b)))(b))
#define fmin(a, b) AMDGCN_OF_TWO(min, a, b)
#define fmax(a, b) AMDGCN_OF_TWO(max, a, b)
#define min(a, b) AMDGCN_OF_TWO(min, a, b)
#define max(a, b) AMDGCN_OF_TWO(max, a, b)
