"""Writes a synthetic state directory in the JSONL layout.

One session holds a twentieth of all bytes. truth.json records the totals and the planted messages, each
with a query that must find it.
"""

from collections import Counter, defaultdict
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import orjson

from benchmarks.synthetic_text import TextGenerator
from benchmarks.synthetic_turns import TurnGenerator

END_TIME = datetime(2026, 12, 31, tzinfo=UTC)
KIND_WEIGHTS = {"cron": 55, "direct": 12, "group": 13, "subagent": 12, "hook": 6, "node": 2}
MEDIAN_TURN_COUNTS = {"cron": 1, "direct": 10, "group": 12, "subagent": 2, "hook": 1, "node": 2}
JOB_FAILURE_RATES = (0.6, 0.2, 0.05, *[0] * 9)

# (what it tests, where it is planted, planted text, query)
INJECTED_CASES = [
    ("word", "user", "the quokkabridge rollout is stuck again", "quokkabridge"),
    ("prefix", "assistant", "Restart the wombatrelay service first.", "wombatre"),
    ("wrong letter", "assistant", "The numbatqueue consumer is lagging.", "numbatqeeue"),
    ("swapped letters", "user", "why is bilbyproxy refusing connections", "bilbyporxy"),
    ("missing letter", "user", "upgrade the dingocache cluster tonight", "dingocahe"),
    ("inside a compound", "user", "Die Wombatzertifikatserneuerung scheitert.", "zertifikatserneuerung"),
    ("umlaut typed plain", "assistant", "Der Känguruschlüssel ist abgelaufen.", "kanguruschlussel"),
    ("two CJK characters", "user", "帮我把那个鸮鹦服务的证书换掉", "鸮鹦"),
    ("CJK beside Latin", "assistant", "先检查emuproxy反代的443端口配置", "emuproxy 反代"),
    ("part of an identifier", "command", "grep -rn galah_upstream_timeout /etc/edge", "galah_upstream_ti"),
    ("inside camelCase", "output", "TypeError in resolveKookaburraHandle at line 12", "kookaburrahandle"),
    ("flag", "command", "rsync -a --exclude-potoroo /srv/a/ /srv/b/", "--exclude-potoroo"),
    ("address", "output", "peer 203.0.113.217 closed the connection", "203.0.113.217"),
    ("end of long output", "long output", "fatal: echidnavault is sealed", "echidnavault"),
    ("thinking", "thinking", "Perhaps the cassowarylock file is stale.", "cassowarylock"),
    ("reset archive", "reset", "we chose platypusmesh for the backbone", "platypusmesh"),
    ("deleted archive", "deleted", "the bandicootkey lives on the second host", "bandicootkey"),
    ("giant session", "giant", "remember the wallabyswitch port map", "wallabyswitch"),
]  # fmt: skip


class CronJob(NamedTuple):
    id: str
    name: str
    prompt: str
    failure_rate: float


def format_timestamp(timestamp):
    return timestamp.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _to_milliseconds(timestamp):
    return int(timestamp.timestamp() * 1000)


class HistoryWriter:
    def __init__(self, output_directory, seed):
        self._output_directory = output_directory
        self._text = text = TextGenerator(seed)
        self._rng, self._turns = text.rng, TurnGenerator(text)
        self._jobs = [
            CronJob(text.generate_uuid(), text.sample_name(), text.generate_prose("en", 40), failure_rate)
            for failure_rate in JOB_FAILURE_RATES
        ]
        self._runs_by_job = defaultdict(list)
        self._rows_by_agent = {"main": {}, "ops": {}}
        self._injected_cases = []
        self.totals = Counter()
        for agent in self._rows_by_agent:
            self._get_sessions_directory(agent).mkdir(parents=True)

    def add_session(self, kind=None, injected_case=None, min_bytes=0, has_tools=True):
        rng, target = self._rng, injected_case[1] if injected_case else ""
        kind = kind or rng.choices(list(KIND_WEIGHTS), list(KIND_WEIGHTS.values()))[0]
        agent = "main" if injected_case or rng.random() < 0.8 else "ops"
        session_id, job = self._text.generate_uuid(), rng.choice(self._jobs)
        key = f"agent:{agent}:{'main' if target == 'giant' else self._build_key(kind, session_id, job)}"
        archive_reason = target if target in ("reset", "deleted") else ""
        if not injected_case:
            archive_reason = rng.choices(["", "reset", "deleted"], [80, 12, 8])[0]
        suffix = f".{archive_reason}.{format_timestamp(END_TIME).replace(':', '-')}" if archive_reason else ""
        path = self._get_sessions_directory(agent) / f"{session_id}.jsonl{suffix}"
        prompt = f"[cron:{job.id} {job.name}] {job.prompt}" if kind == "cron" else ""
        start, end = self._write_transcript(path, kind, prompt, min_bytes, injected_case, has_tools)
        if kind == "cron":
            self._add_runs(job, session_id, key, start, end)
        if not archive_reason:
            row = {"sessionId": session_id, "updatedAt": end}
            if kind == "group":
                row |= {
                    "chatType": "group",
                    "channel": "discord",
                    "displayName": f"#{self._text.sample_name()}",
                }
            if kind == "direct" and rng.random() < 0.03:
                row["pinnedAt"] = end
            self._rows_by_agent[agent][key] = row

    def write_metadata(self):
        for agent, rows in self._rows_by_agent.items():
            _write_json(self._get_sessions_directory(agent) / "sessions.json", rows)
        runs_directory = self._output_directory / "cron" / "runs"
        runs_directory.mkdir(parents=True)
        jobs = [{"id": job.id, "name": job.name, "enabled": True} for job in self._jobs]
        _write_json(runs_directory.parent / "jobs.json", {"version": 1, "jobs": jobs})
        for job_id, runs in self._runs_by_job.items():
            lines = [orjson.dumps(run) + b"\n" for run in sorted(runs, key=lambda run: run["ts"])]
            (runs_directory / f"{job_id}.jsonl").write_bytes(b"".join(lines[-2000:]))
        _write_json(self._output_directory / "truth.json", {**self.totals, "planted": self._injected_cases})

    def _get_sessions_directory(self, agent):
        return self._output_directory / "agents" / agent / "sessions"

    def _build_key(self, kind, session_id, job):
        return {
            "cron": f"cron:{job.id}:run:{session_id}",
            "direct": f"telegram:direct:{self._rng.randrange(10**9)}",
            "group": f"discord:group:{self._rng.randrange(10**12)}",
            "subagent": f"subagent:{self._text.generate_uuid()}",
            "hook": f"hook:{self._text.generate_uuid()}",
            "node": f"node-{self._text.generate_hex(8)}",
        }[kind]

    def _add_runs(self, job, session_id, key, start, end):
        """Record the run of a transcript and, at the job's failure rate, a failed run without one."""
        run = {"ts": end, "jobId": job.id, "action": "finished", "runAtMs": start, "durationMs": end - start}
        self._runs_by_job[job.id].append(run | {"status": "ok", "sessionId": session_id, "sessionKey": key})
        if self._rng.random() < job.failure_rate:
            error = f"model {self._text.sample_name()} is not allowed"
            failure = {"ts": end + 60_010, "runAtMs": end + 60_000, "durationMs": 10, "error": error}
            self._runs_by_job[job.id].append(run | failure | {"status": "error"})

    def _write_transcript(self, path, kind, prompt, min_bytes, injected_case, has_tools):
        """Return the times of the first and the last entry, in epoch milliseconds."""
        text, session_id = self._text, path.name.split(".")[0]
        language = self._rng.choices(["en", "zh", "de"], [70, 22, 8])[0]
        start = timestamp = END_TIME - timedelta(days=200 if min_bytes else 2 + 363 * self._rng.random())
        header = {"type": "session", "version": 3, "id": session_id, "timestamp": format_timestamp(start)}
        remaining_turns, parent_id = text.sample_lognormal(MEDIAN_TURN_COUNTS[kind]), None
        with path.open("wb") as file:
            file.write(orjson.dumps(header | {"cwd": "/srv"}) + b"\n")
            while remaining_turns > 0 or file.tell() < min_bytes:
                remaining_turns -= 1
                description = target = injected_text = query = ""
                if injected_case and file.tell() >= min_bytes // 2:
                    (description, target, injected_text, query), injected_case = injected_case, None
                user_text = prompt or text.generate_prose(language, text.sample_lognormal(14))
                for message in self._turns.generate_turn(
                    language, user_text, target, injected_text, has_tools
                ):
                    timestamp += timedelta(seconds=text.sample_lognormal(12))
                    message["timestamp"] = _to_milliseconds(timestamp)
                    entry = {"type": "message", "id": text.generate_hex(8), "parentId": parent_id}
                    line = orjson.dumps(
                        entry | {"timestamp": format_timestamp(timestamp), "message": message}
                    )
                    file.write(line + b"\n")
                    parent_id = entry["id"]
                    self.totals["messages"] += 1
                    if injected_text and injected_text.encode() in line:
                        location = {"sessionId": session_id, "messageId": parent_id, "text": injected_text}
                        self._injected_cases.append({"tests": description, "query": query, **location})
            self.totals["bytes"] += file.tell()
        self.totals["sessions"] += 1
        return _to_milliseconds(start), _to_milliseconds(timestamp)


def _write_json(path, value):
    path.write_bytes(orjson.dumps(value, option=orjson.OPT_INDENT_2))


def write_history(output_directory, size_bytes, seed, cron_session_count=0):
    """Write `size_bytes` of mixed sessions, then `cron_session_count` cron sessions without tool calls."""
    writer, remaining_cases = HistoryWriter(output_directory, seed), list(INJECTED_CASES)
    while writer.totals["bytes"] < size_bytes or remaining_cases:
        threshold = size_bytes * (1 - len(remaining_cases) / len(INJECTED_CASES)) * 0.9
        if remaining_cases and writer.totals["bytes"] >= threshold:
            case = remaining_cases.pop()
            writer.add_session("direct", case, size_bytes // 20 if case[1] == "giant" else 0)
        else:
            writer.add_session()
    for _ in range(cron_session_count):
        writer.add_session("cron", has_tools=False)
    writer.write_metadata()


def generate_outputs(seed, size_bytes):
    """Return tool outputs with a total length of `size_bytes`."""
    generator, outputs = TextGenerator(seed), []
    while size_bytes > 0:
        outputs.append(generator.generate_output("en", 40))
        size_bytes -= len(outputs[-1])
    return outputs
