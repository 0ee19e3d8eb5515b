"""Loads and scores the model-labelled corpora. `python -m tests.masking.corpus a` prints a score.

A corpus file has one text per line, in which `⏎` is a newline and `«…»` marks a secret. `‹a32›` expands to 32
seeded random characters of the alphabet `a`, and `‹›` to nothing, so no file holds a usable credential.
"""

import random
import re
import string
import sys
import uuid
from pathlib import Path

from oc_tui.masking import MASK_CHARACTER, mask_secrets

CORPUS_DIRECTORY = Path(__file__).parent / "corpora"
ALPHANUMERIC = string.ascii_letters + string.digits
ALPHABETS = {
    "a": ALPHANUMERIC,
    "b": ALPHANUMERIC + "+/",
    "u": ALPHANUMERIC + "-_",
    "U": string.ascii_uppercase + string.digits,
    "l": string.ascii_lowercase,
    "h": "0123456789abcdef",
    "d": string.digits,
}


def expand_template(template: str) -> str:
    generator = random.Random(template)

    def generate_value(match: re.Match[str]) -> str:
        if match[1] == "uuid":
            return str(uuid.UUID(int=generator.getrandbits(128), version=4))
        return match[1] and "".join(generator.choices(ALPHABETS[match[1][0]], k=int(match[1][1:])))

    return re.sub(r"‹(\w*)›", generate_value, template).replace("⏎", "\n")


def load_texts(file_name: str) -> list[str]:
    templates = (CORPUS_DIRECTORY / file_name).read_text(encoding="utf-8").splitlines()
    return [expand_template(template) for template in templates]


def remove_markers(marked_text: str) -> str:
    return marked_text.replace("«", "").replace("»", "")


def is_fully_masked(marked_text: str) -> bool:
    masked, offset = mask_secrets(remove_markers(marked_text)), 0
    for index, segment in enumerate(re.split("[«»]", marked_text)):
        if index % 2 and set(masked[offset : offset + len(segment)]) != {MASK_CHARACTER}:
            return False
        offset += len(segment)
    return True


def find_false_negatives(marked_texts: list[str]) -> list[str]:
    return [marked_text for marked_text in marked_texts if not is_fully_masked(marked_text)]


def find_false_positives(texts: list[str]) -> list[str]:
    return [text for text in texts if mask_secrets(text) != text]


def print_score(corpus_name: str) -> None:
    secrets, non_secret_texts = (
        load_texts(f"{corpus_name}_secrets.txt"),
        load_texts(f"{corpus_name}_harmless.txt"),
    )
    print(
        f"{corpus_name}: {len(secrets) - len(find_false_negatives(secrets))}/{len(secrets)} secrets masked,",
        f"{len(find_false_positives(non_secret_texts))}/{len(non_secret_texts)} false positives",
    )


if __name__ == "__main__":
    for name in sys.argv[1:]:
        print_score(name)
