"""Checks examples/gpt2.lua against transformers, and races their greedy generation."""

import argparse
import json
import os
import random
import statistics
import sys
import tempfile
import time
import unicodedata
from pathlib import Path

import torch
import transformers

from worker_process import Worker

HERE = Path(__file__).resolve().parent
PROMPT = "When the tide went out, the children found"
TOLERANCE, TARGETS = 1e-3, {"cpu": 1.3, "cuda": 1}


def random_texts(count):
    """Mixes ASCII, spaces and contractions with characters of every category and script."""
    draw, by_category = random.Random(1), {}
    for character in map(chr, range(sys.maxunicode + 1)):
        by_category.setdefault(unicodedata.category(character), []).append(character)
    pools = [pool for category, pool in by_category.items() if category not in ("Cs", "Cn")]
    common = [" ", "  ", "\n", "\t", "\x85", "\u180e", "'s", "'ll", "the", "42", "<|endoftext|>"]
    pools += [common, [chr(code) for code in range(256)]] * 8
    return ["".join(draw.choice(draw.choice(pools)) for _ in range(40)) for _ in range(count)]


class Rivals:
    def __init__(self, options, worker, exchange):
        self.worker, self.exchange, self.count = worker, exchange, options.tokens
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(options.folder)
        self.model = transformers.GPT2LMHeadModel.from_pretrained(options.folder).to(options.device).eval()
        self.prompt = self.tokenizer.encode(PROMPT)

    def ask_tg(self, action, *arguments):
        """Gives the result and its seconds."""
        self.exchange.write_text(json.dumps(arguments))
        seconds = self.worker.ask(action)
        return json.loads(self.exchange.read_text()), seconds

    def batch(self, tokens):
        return torch.tensor([tokens], device=self.model.device)

    def generate(self, threads):
        torch.set_num_threads(threads)
        start = time.perf_counter()
        tokens = self.model.generate(
            self.batch(self.prompt), do_sample=False, max_new_tokens=self.count, eos_token_id=None
        )
        return tokens[0, len(self.prompt) :].tolist(), time.perf_counter() - start

    def check_tokens(self, texts):
        ours, _ = self.ask_tg("encode", texts)
        theirs = self.tokenizer(texts).input_ids
        wrong = [text for text, a, b in zip(texts, ours, theirs) if a != b]
        print(f"tokenizer: {len(wrong)} of {len(texts)} texts differ ({sum(map(len, theirs))} tokens)")
        return not wrong

    def check_logits(self, length):
        """After a prompt of that length, and after one more token, which uses the cache."""
        tokens = (self.tokenizer.encode(Path(__file__).read_text()) * 2)[: length + 1]
        ours, _ = self.ask_tg("predict", tokens[:-1], tokens[-1:])
        theirs = self.model(self.batch(tokens), logits_to_keep=2).logits[0].cpu()
        error = (torch.tensor(ours) - theirs).abs().max().item()
        print(f"logits after {length} tokens: differ by {error:.1e} at most")
        return error <= TOLERANCE

    def race(self, rounds):
        cores = len(os.sched_getaffinity(0))
        self.generate(cores)  # brings its weights into memory
        threads = min({1, cores}, key=lambda count: self.generate(count)[1])
        times, agree = [], True
        for _ in range(rounds):
            ours, our_time = self.ask_tg("generate", self.prompt, self.count)
            theirs, their_time = self.generate(threads)
            times.append((our_time, their_time))
            agree &= ours == theirs
        ours, theirs = (self.count / statistics.median(side) for side in zip(*times))
        print(f"greedy tokens: {'equal' if agree else 'DIFFERENT'}")
        print(f"tokens/s: tg {ours:.1f}, transformers {theirs:.1f} on {threads} of {cores} cores")
        print(f"ratio: {ours / theirs:.2f} (target {TARGETS[self.model.device.type]})")
        return agree


@torch.no_grad()
def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds openai-community/gpt2")
    parser.add_argument("texts", type=Path, nargs="*", help="more files to tokenize")
    parser.add_argument("--tgrun", default="build/tgrun")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--tokens", type=int, default=64, help="to generate in each round")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    transformers.logging.set_verbosity_error()
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "TORCH_ALLOW_TF32_CUBLAS_OVERRIDE"):
        os.environ.pop(name, None)
    with tempfile.TemporaryDirectory() as scratch:
        exchange = Path(scratch, "exchange.json")
        command = [options.tgrun, HERE / "gpt2_worker.lua", options.folder, exchange, options.device]
        with Worker(command) as worker:
            rivals = Rivals(options, worker, exchange)
            passed = rivals.race(options.rounds)
            size = (options.folder / "model.safetensors").stat().st_size
            print(f"tg's peak memory: {worker.peak() / 1e6:.0f} MB; the file has {size / 1e6:.0f} MB")
            for length in (7, rivals.model.config.n_positions - 1):
                passed &= rivals.check_logits(length)
            texts = [path.read_text("utf-8") for path in options.texts]
            passed &= rivals.check_tokens(texts + random_texts(2000))
    return int(not passed)


if __name__ == "__main__":
    sys.exit(main())
