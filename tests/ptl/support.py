"""Makes small model files, and damages them."""

import io
import pickle
import textwrap
import warnings
import zipfile
from contextlib import contextmanager

import torch
from torch.jit.mobile import _backport_for_mobile_to_buffer

from pyjvm_torch import torch_internals
from pyjvm_torch.ptl import check_model


@contextmanager
def quietly():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield


def scripted(source, **attributes):
    """A module with these attributes, whose methods are the TorchScript in ``source``."""
    module = type("Sample", (torch.nn.Module,), {"__module__": __name__})()
    for name, value in attributes.items():
        setattr(module, name, value)
    with quietly():
        result = torch_internals.script(module)
    result.define(textwrap.dedent(source).strip() + "\n")
    return result


def lite(module, **options):
    with quietly():
        module = scripted(module) if isinstance(module, str) else module
        return module._save_to_buffer_for_lite_interpreter(**options)


def full(module):
    return (scripted(module) if isinstance(module, str) else module).save_to_buffer()


def computing(expression):
    return f"def forward(self, x):\n    return {expression}"


def records(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name.partition("/")[2]: archive.read(name) for name in archive.namelist()}


def zipped(named, compression=zipfile.ZIP_STORED):
    """A zip with valid CRCs, whatever the records hold."""
    result = io.BytesIO()
    with zipfile.ZipFile(result, "w") as archive:
        for name, data in named.items():
            archive.writestr(zipfile.ZipInfo(f"model/{name}"), data, compression)
    return result.getvalue()


def backported(content, version):
    """What releases before 1.12 need: older bytecode, and no debug records."""
    older = records(_backport_for_mobile_to_buffer(io.BytesIO(content), version))
    return zipped({name: data for name, data in older.items() if not name.endswith(".debug_pkl")})


def einsum_from_torch_1_9():
    """Bytecode 5 that passes einsum the two arguments that it had then, and not today's three."""
    named = records(backported(lite(computing("torch.ops.aten.einsum('ij->ji', [x])")), 5))
    version, (name, ((key, instructions), *tables), schema) = pickle.loads(named["bytecode.pkl"])
    code = ((key, instructions[:-3] + instructions[-2:]), *tables)
    return zipped(named | {"bytecode.pkl": pickle.dumps((version, (name, code, schema)), 2)})


def saved_on_cuda(content):
    named = records(content)
    return zipped(named | {"data.pkl": named["data.pkl"].replace(b"\x03\0\0\0cpu", b"\x06\0\0\0cuda:0")})


def found(content, target="lite:2.1.0"):
    return [f"{finding.severity} {finding.code}" for finding in check_model(content, target)]


def mutate(data, generator):
    data = bytearray(data or b"\0")
    for _ in range(generator.randint(1, 3)):
        at, other = generator.randrange(len(data) or 1), generator.randrange(len(data) or 1)
        choices = [generator.randbytes(1), bytes([generator.randrange(12)]), b"", data[other : other + 8]]
        data[at : at + generator.choice([1, 1, 1, 0, 4])] = generator.choice(choices)
    return bytes(data)
