"""Races tg and eager PyTorch on each op, on a GPU, with operands that outgrow its cache.

Both sides work out the same operands on the GPU, and a checksum of each first result must agree.
"""

import argparse
import math
import re
import statistics
import sys
import time
from pathlib import Path

import torch

import report
from ops.rows import ROWS, Row
from worker_process import Worker

ROUND_SECONDS = 0.005
ROUNDS = 3
LINE = "{:<20}{:>9}{:>9}{:>8} {}"

# By name: the expression in tg, and in PyTorch if it differs. They stand for those of ops/rows.py.
OPERANDS = {
    "mixed": ("count(n) * 40503 % 16777213",),
    "noise": ("(mixed * mixed + count(n)) % 16777213",),
    "a": ("(mixed + 0.5) / 16777216",),
    "b": ("noise / 4194304 - 2",),
    "wide": ("b:to 'float64'", "b.double()"),
    "half": ("b:to 'bfloat16'", "b.bfloat16()"),
    "whole": ("(noise % 1000):to 'int32'", "(noise % 1000).int()"),
    "mask": ("b:gt(0)", "b > 0"),
    "index": ("(noise * 3 + count(n)) % n + 1", "(noise * 3 + count(n)) % n"),
    "m": ("a:reshape(-1, width)",),
    "w": ("b:reshape(-1, width)",),
    "tall": ("a:reshape(-1, 10)",),
    "cube": ("b:narrow(1, 1, n // 16):reshape(-1, 10, 10)", "b[: n // 16].reshape(-1, 10, 10)"),
    "row": ("w[1]", "w[0]"),
    "column": ("w:narrow(2, 1, 1):contiguous()", "w[:, :1].contiguous()"),
    "rows": ("noise:narrow(1, 1, width) % width + 1", "noise[:width] % width"),
    "places": ("noise:reshape(-1, width) % width + 1", "noise.reshape(-1, width) % width"),
    "square": ("b:narrow(1, 1, k * k):reshape(k, k)", "b[: k * k].reshape(k, k)"),
    "definite": ("square:matmul(square.T) / k + tg.eye(k, ON_GPU)", "square @ square.T / k + torch.eye(k)"),
    "side": ("square[1]", "square[0]"),
    "images": ("b:reshape(-1, 64, 20, 20)",),
    "filters": ("a:narrow(1, 1, 64 * 64 * 9):reshape(64, 64, 3, 3)", "a[: 64 * 64 * 9].reshape(64, 64, 3, 3)"),
    "heads": ("b:reshape(1, -1, k, 64)",),
    "half_heads": ("heads:to 'bfloat16'", "heads.bfloat16()"),
}


def row(name, tg, peer, **options):
    return Row(name, tg, "", peer, **options)


def attention(name, x, **options):
    return row(
        name,
        f"tg.nn.attention({x}, {x}, {x}, {{ causal = true }})",
        f"F.scaled_dot_product_attention({x}, {x}, {x}, is_causal=True)",
        **options,
    )


MORE_ROWS = [
    row("add float64", "wide + wide", "wide + wide"),
    row("add bfloat16", "half + half", "half + half"),
    row("add mixed", "a + half", "a + half"),
    row("to bfloat16", "b:to 'bfloat16'", "b.bfloat16()"),
    row("from bfloat16", "half:to 'float32'", "half.float()"),
    row("softmax rows of 10", "tall:softmax(2)", "tall.softmax(1)"),
    row("softmax rows of 64", "b:reshape(-1, 64):softmax(2)", "b.reshape(-1, 64).softmax(1)"),
    row("layer norm", "tg.nn.layer_norm(w, width, row, row)", "F.layer_norm(w, [width], row, row)"),
    row("batch norm", "tg.nn.batch_norm(images, { training = true })", "F.batch_norm(images, None, None, training=True)"),
    row("cross-entropy", "tg.nn.cross_entropy(w, rows)", "F.cross_entropy(w, rows)"),
    row("convolution", "tg.nn.conv2d(images, filters, { padding = 1 })", "F.conv2d(images, filters, padding=1)"),
    attention("attention", "heads"),
    attention("attention bfloat16", "half_heads", tolerance=4e-3),  # its last bit
    row("inv batch", "tg.linalg.inv(cube + tg.eye(10, ON_GPU) * 9)", "(cube + torch.eye(10) * 9).inverse()"),
]


def count(n):
    return torch.arange(n)


def checksum(results):
    values = (results[0] if isinstance(results, tuple) else results).flatten().double()
    return (values.abs() * (count(len(values)) % 7 + 1)).sum().item()


def peer_seconds(function, calls):
    synchronize = torch.get_device_module(torch.get_default_device()).synchronize
    synchronize()
    start = time.perf_counter()
    for _ in range(calls):
        function()
    synchronize()
    return time.perf_counter() - start


def median_seconds(seconds_for):
    """Of one call. The checksum has warmed it up."""
    once = seconds_for(1)
    if once > 10 * ROUND_SECONDS:
        return once
    calls = math.ceil(ROUND_SECONDS / once)
    seconds_for(calls)  # which fills the allocator's cache
    return statistics.median(seconds_for(calls) for _ in range(ROUNDS)) / calls


def define_operands(tg, scope):
    for name in ("n", "width", "k"):
        tg.ask(f"{name} = {scope[name]}")
    for name, (expression, *peer) in OPERANDS.items():
        tg.ask(f"{name} = {expression}")
        scope[name] = eval(peer[0] if peer else expression.replace(":", "."), scope)


def race(row, tg, scope):
    """Prints the row, and gives whether the results agree."""
    peer = eval(f"lambda: {row.torch}", scope)
    expression = re.sub(r"(tg\.randn?)\(n\)", r"\1({ n }, ON_GPU)", row.tg)
    tg.ask(f"f = function() return {expression} end")
    found, expected = tg.ask("return checksum((f()))"), checksum(peer())
    if not math.isclose(found, expected, rel_tol=row.tolerance * (10 if row.invariant else 1)):
        print(f"{row.name:<20}FAILED: the checksum is {found}, but PyTorch's {expected}")
        return False
    own = median_seconds(lambda calls: tg.ask(f"return seconds(f, {calls})"))
    other = median_seconds(lambda calls: peer_seconds(peer, calls))
    ratio = other / own
    print(LINE.format(row.name, *map(report.duration, (own, other)), report.times(ratio), "<" * (ratio < 0.9)))
    return True


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="the beginnings of the rows' names; all by default")
    parser.add_argument("--tgrun", default="build/tgrun", help="the program to time")
    parser.add_argument("--width", type=int, default=5120, help="of the matrices; a multiple of 320")
    parser.add_argument("--peer", default="cuda", help="PyTorch's device")
    options = parser.parse_args()
    torch.set_default_device(options.peer)
    torch.set_float32_matmul_precision("highest")
    torch.backends.cudnn.allow_tf32 = False
    width = options.width
    scope = {"torch": torch, "F": torch.nn.functional, "count": count, "n": width**2, "width": width, "k": width // 8}
    rows = [r for r in MORE_ROWS + ROWS if r.name.startswith(tuple(options.names) or "")]
    with Worker([options.tgrun, Path(__file__).with_suffix(".lua")]) as tg:
        define_operands(tg, scope)
        print(f"PyTorch {torch.__version__}; {width**2:,} elements; factorizations of side {width // 8}")
        print(LINE.format("", "tg", "PyTorch", "/eager", ""))
        return int(not all([race(r, tg, scope) for r in rows]))


if __name__ == "__main__":
    sys.exit(main())
