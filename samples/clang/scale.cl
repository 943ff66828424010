// clang also emits this body as a device function, __clang_ocl_kern_imp_scale.
__kernel __attribute__((reqd_work_group_size(32, 4, 1))) void scale(__global float *data, float factor) {
  data[__builtin_amdgcn_workitem_id_x()] *= factor;
}
