import pytest

import armsim
from tests.support import rules, source_file

NAME = "xnn_qd8_f32_qc8w_gemm_minmax_ukernel_1x8c4__neondot"


@pytest.mark.parametrize(("entry", "is_legal"), [(15, True), (16, False)])
def test_a_gemm_may_read_15_entries_past_its_quantization_params(source_folder, entry, is_legal):
    body = f"ldr x9, [sp, #16]; ldr d0, [x9, #{8 * entry}]; ret"
    text = f".global {NAME}; .type {NAME}, %function; {NAME}: {body}\n"
    run = armsim.run(source_file(source_folder, text, ".s"), size="1x8x4")
    assert ("out-of-bounds" not in rules(run)) == is_legal
