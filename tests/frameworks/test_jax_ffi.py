"""The handler that XLA calls: its view of the ABI, and programs that move between processes."""

import os
import re
import subprocess
import sys

import jax
import numpy as np
import pytest

import opgen
from opgen_build.native.toolchain import Toolchain
from opgen_ops import SmoothL1Loss, gelu
from support import ROOT

# Each of our structs, XLA's name for it, and our fields beside theirs.
HEAD = "head.size=struct_size head.extensions=extension_start"
STRUCTS = [
    ("extension", "Extension_Base", "size=struct_size kind=type next=next"),
    ("version", "Api_Version", f"{HEAD} major=major_version minor=minor_version"),
    ("metadata", "Metadata", "size=struct_size version=api_version traits=traits"),
    ("question", "Metadata_Extension", "base=extension_base answer=metadata"),
    ("complaint", "Error_Create_Args", f"{HEAD} text=message code=errc"),
    ("api", "Api", f"{HEAD} version=api_version new_error=XLA_FFI_Error_Create"),
    ("buffer", "Buffer", f"{HEAD} type=dtype data=data ndim=rank shape=dims"),
    ("text", "ByteSpan", "start=ptr length=len"),
    ("list", "Args", f"{HEAD} count=size kinds=types items=args"),
    ("list", "Rets", f"{HEAD} count=size kinds=types items=rets"),
    ("attributes", "Attrs", f"{HEAD} count=size kinds=types names=names items=attrs"),
    ("frame", "CallFrame", f"{HEAD} api=api stage=stage inputs=args outputs=rets attributes=attrs"),
]
CONSTANTS = """
    MAJOR=API_MAJOR METADATA=Extension_Metadata EXECUTE=ExecutionStage_EXECUTE
    BUFFER=ArgType_BUFFER BUFFER=RetType_BUFFER STRING=AttrType_STRING
    BAD_ARGUMENT=Error_Code_INVALID_ARGUMENT NOT_FOUND=Error_Code_NOT_FOUND
    EXHAUSTED=Error_Code_RESOURCE_EXHAUSTED BAD_STATE=Error_Code_FAILED_PRECONDITION
    BOOL=DataType_PRED INT8=DataType_S8 INT16=DataType_S16 INT32=DataType_S32 INT64=DataType_S64
    UINT8=DataType_U8 UINT16=DataType_U16 UINT32=DataType_U32 UINT64=DataType_U64
    FLOAT16=DataType_F16 BFLOAT16=DataType_BF16 FLOAT32=DataType_F32 FLOAT64=DataType_F64
    COMPLEX64=DataType_C64 COMPLEX128=DataType_C128
"""


def pairs(text):
    return [pair.split("=") for pair in text.split()]


def test_our_declarations_agree_with_the_header_of_xla(tmp_path):
    facts = [f"(int)XLA_{ours} == (int)XLA_FFI_{theirs}" for ours, theirs in pairs(CONSTANTS)]
    for ours, theirs, fields in STRUCTS:
        for own, other in pairs(fields):
            a, b = f"(xla_{ours}, {own})", f"(XLA_FFI_{theirs}, {other})"
            facts += [f"offsetof{a} == offsetof{b}", f"WIDTH{a} == WIDTH{b}"]
    lines = [
        '#include "xla_abi.h"',
        '#include "xla/ffi/api/c_api.h"',
        # Later versions of JAX give this type another name.
        "#define XLA_FFI_Extension_Base __typeof__((XLA_FFI_Metadata_Extension){0}.extension_base)",
        "#define WIDTH(type, field) sizeof(((type *)0)->field)",
        *(f'_Static_assert({fact}, "{fact}");' for fact in facts),
    ]
    (tmp_path / "layouts.c").write_text("\n".join(lines) + "\n")
    flags = [f"-I{ROOT / 'runtime' / 'engine'}", f"-I{jax.ffi.include_dir()}", "-fsyntax-only"]
    command = [*Toolchain.find().compiler(flags), str(tmp_path / "layouts.c")]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_a_plan_that_is_missing_or_for_other_arrays_is_an_error():
    x = np.ones(6, "float32")
    key = re.search(r'plan = "(.*?)"', jax.jit(opgen.to_jax(gelu)).lower(x).as_text())[1]
    run = jax.ffi.ffi_call("opgen_launch", x)
    with pytest.raises(jax.errors.JaxRuntimeError, match="this process has no plan for gelu/0"):
        run(x, plan="gelu/0").block_until_ready()
    for other in (x[1:], x.astype("int32")):
        with pytest.raises(jax.errors.JaxRuntimeError, match="gelu: its arrays are not as planned"):
            run(other, plan=key).block_until_ready()


SECOND_PROCESS = """
import jax, numpy as np, opgen, opgen_ops
ours, x = opgen.to_jax(opgen_ops.gelu), np.linspace(-2, 2, 6, dtype="float32")
print(jax.jit(ours).lower(x).as_text())

# Inside shard_map, the gradient of a shared weight is summed over the devices.
jax.set_mesh(jax.make_mesh((2,), ("rows",)))
rows = jax.device_put(x.reshape(2, 3), jax.P("rows"))

def gradient(f):
    split = jax.shard_map(f, in_specs=(jax.P("rows"), jax.P()), out_specs=jax.P("rows"))
    return jax.jit(jax.grad(lambda w, rows: (split(rows, w) ** 2).sum()))(x[:3], rows)

expected = gradient(lambda x, w: x * w * jax.lax.rsqrt((x * x).mean(-1, keepdims=True) + 0.5))
norm = opgen.to_jax(opgen_ops.rms_norm)
np.testing.assert_allclose(gradient(lambda x, w: norm(x, w, 0.5)), expected, 1e-5)
np.testing.assert_allclose(jax.jit(ours)(rows), jax.nn.gelu(rows), 1e-4)
"""


def test_another_process_with_two_devices_names_the_same_plan():
    environment = os.environ | {"JAX_NUM_CPU_DEVICES": "2"}
    command = [sys.executable, "-c", SECOND_PROCESS]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    here = jax.jit(opgen.to_jax(gelu)).lower(np.ones(6, "float32")).as_text()
    assert re.search(r'plan = ".*?"', here)[0] in done.stdout


def test_a_body_that_arranges_axes_for_a_formula_needs_no_python():
    x, target = np.float32([[0.5, -3], [2, 1]]), np.float32([[0, 0], [0, 1]])
    loss = opgen.to_jax(SmoothL1Loss(reduction="mean"))
    compiled = jax.jit(jax.value_and_grad(loss))
    assert "callback" not in compiled.lower(x, target).as_text()
    value, gradient = compiled(x, target)
    assert (value, gradient.tolist()) == (4.125 / 4, [[0.125, -0.25], [0.25, 0]])
