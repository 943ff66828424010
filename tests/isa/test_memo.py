import pytest

from amdgcn_tools.isa.memo import per_operation, trim_memos


@pytest.mark.parametrize(("operations", "times_decoded"), [(1_000, 1), (100_000, 2)])
def test_a_memo_serves_a_whole_kernel_and_only_a_small_one_outlives_it(operations, times_decoded):
    decoded = []
    decode = per_operation(decoded.append)
    for _kernel in range(2):
        for _analysis in range(2):
            for operation in range(operations):
                decode(operation)
        trim_memos()
    assert len(decoded) == times_decoded * operations
