"""Generates the text of a synthetic history.

Words follow real English, German and Chinese frequencies, and tool output contains many hashes, paths and
numbers, so the vocabulary grows as it does in a real history.
"""

import random
import uuid

import numpy as np
import wordfreq

PROGRAMS = [
    "git", "docker", "kubectl", "systemctl", "journalctl", "curl", "rsync", "ssh", "npm", "uv",
    "grep", "find", "tar", "ffmpeg", "psql", "openssl", "nginx", "certbot", "jq", "ip",
]  # fmt: skip


class WordStream:
    """An endless stream of one language's words at their real frequencies."""

    def __init__(self, language: str, seed: int) -> None:
        table = list(wordfreq.get_frequency_dict(language).items())[:150_000]
        self.words = np.array([word for word, _ in table], dtype=object)
        weights = np.array([frequency for _, frequency in table])
        self.weights = weights / weights.sum()
        self.rng = np.random.default_rng(seed)
        self.pool: list[str] = []

    def sample_words(self, count: int) -> list[str]:
        if len(self.pool) < count:
            self.pool = self.rng.choice(self.words, 2_000_000, p=self.weights).tolist()
        sampled_items = self.pool[-count:]
        del self.pool[-count:]
        return sampled_items


class TextGenerator:
    def __init__(self, seed):
        self.rng = random.Random(seed)
        self._words = {language: WordStream(language, seed) for language in ("en", "de", "zh")}
        self._names = [
            word for word in self._words["en"].words[200:6000] if word.isascii() and word.isalpha()
        ]

    def sample_lognormal(self, median, sigma=1.0):
        return max(1, int(median * self.rng.lognormvariate(0, sigma)))

    def sample_name(self):
        return self._names[int(len(self._names) * self.rng.random() ** 3)]

    def generate_hex(self, digit_count):
        return f"{self.rng.getrandbits(digit_count * 4):0{digit_count}x}"

    def generate_uuid(self):
        return str(uuid.UUID(int=self.rng.getrandbits(128), version=4))

    def generate_path(self):
        extension = self.rng.choice(["py", "ts", "md", "log", "conf", "json"])
        return f"/srv/{self.sample_name()}/{self.sample_name()}_{self.sample_name()}.{extension}"

    def generate_prose(self, language, word_count):
        words = self._words[language].sample_words(word_count)
        separator, period = ("", "。") if language == "zh" else (" ", ". ")
        return period.join(separator.join(words[index : index + 14]) for index in range(0, word_count, 14))

    def generate_command(self):
        program, sample_name = self.rng.choice(PROGRAMS), self.sample_name
        return f"{program} {sample_name()} --{sample_name()}-{sample_name()} {self.generate_path()}"

    def generate_output(self, language, line_count):
        generators = [self._generate_log_line, self._generate_code_line, self._generate_json_line]
        generate_line = self.rng.choice([*generators, lambda: self.generate_prose(language, 16)])
        return "\n".join(generate_line() for _ in range(line_count))

    def generate_reply(self, language):
        paragraphs = [self.generate_prose(language, self.sample_lognormal(45))]
        if self.rng.random() < 0.3:
            items = (f"- **{self.sample_name()}**: {self.generate_prose(language, 9)}" for _ in range(4))
            paragraphs.append("\n".join(items))
        if self.rng.random() < 0.25:
            paragraphs.append(f"```bash\n{self.generate_command()}\n```")
        return "\n\n".join(paragraphs)

    def _generate_log_line(self):
        randrange = self.rng.randrange
        time = f"{randrange(24):02}:{randrange(60):02}:{randrange(60):02}.{randrange(1000):03}"
        suffix = f" id={self.generate_hex(12)}" if randrange(3) == 0 else f" {randrange(9000)}ms"
        address = f"10.0.{randrange(8)}.{randrange(255)}"
        return f"{time} INFO [{self.sample_name()}] {address} {self.generate_prose('en', 7)}{suffix}"

    def _generate_code_line(self):
        sample_name = self.sample_name
        method = f"{sample_name()}{sample_name().title()}" if self.rng.random() < 0.3 else sample_name()
        return (
            f"    {sample_name()}_{sample_name()} = self.{method}({sample_name()}, {self.rng.randrange(99)})"
        )

    def _generate_json_line(self):
        value = self.generate_prose("en", 4)
        return f'  {{"{self.sample_name()}": "{value}", "path": "{self.generate_path()}"}},'
