"""Converts `history.toml` into the files of a JSONL state directory."""

import json
import tomllib
from datetime import datetime, time, timedelta

from oc_tui.demo.chat_builder import JsonObject, encode_jsonl, format_archive_suffix, generate_stable_id
from oc_tui.demo.scripted_chat import ScriptedChat

_DEFAULT_MODEL = "anthropic/claude-sonnet-4-5"


def build_state_files(script: str, now: datetime) -> dict[str, bytes]:
    """Return the content of each file by its path relative to the state directory. `now` is local time."""
    document = tomllib.loads(script)
    builder = _StateBuilder(document["prices"], now)
    for chat_spec in document["chat"]:
        builder.add_chat(chat_spec)
    for job_spec in document["job"]:
        builder.add_job(job_spec)
    json_files = {path: json.dumps(value, indent=2).encode() for path, value in builder.json_files.items()}
    return builder.jsonl_files | json_files


class _StateBuilder:
    def __init__(self, prices: dict[str, list[float]], now: datetime) -> None:
        self.jsonl_files: dict[str, bytes] = {}
        self.json_files: dict[str, JsonObject] = {"cron/jobs.json": {"version": 1, "jobs": []}}
        self._prices = prices
        self._now = now
        self._workspace: dict[str, str] = {}
        self._chats_by_name: dict[str, tuple[str, ScriptedChat]] = {}

    def add_chat(self, spec: JsonObject) -> ScriptedChat:
        agent, session_id = spec.get("agent", "main"), generate_stable_id(spec["name"])
        key = f"agent:{agent}:{spec.get('key', 'dashboard:{id}').format(id=session_id)}"
        row: JsonObject = {"sessionId": session_id, **spec.get("row", {})}
        model = spec.get("model", _DEFAULT_MODEL)
        start_ms = self._compute_start_time(*spec["start"])
        chat = ScriptedChat(session_id, start_ms, model, self._prices.get(model, [0, 0]), self._workspace)
        if "fork_of" in spec:
            row["parentSessionKey"], parent = self._chats_by_name[spec["fork_of"]]
            row["forkedFromParent"] = True
            chat.entries[0]["parentSession"] = f"{parent.id}.jsonl"
            chat.inherit_entries(parent)
        if "spawned_by" in spec:
            row["spawnedBy"] = self._chats_by_name[spec["spawned_by"]][0]
        for step in spec["steps"]:
            chat.apply_step(step)
        self._chats_by_name[spec["name"]] = key, chat

        directory, end_reason = f"agents/{agent}/sessions", spec.get("ended")
        suffix = format_archive_suffix(end_reason, chat.clock_ms) if end_reason else ""
        self.jsonl_files[f"{directory}/{session_id}.jsonl{suffix}"] = encode_jsonl(chat.entries)
        if end_reason != "deleted":
            rows = self.json_files.setdefault(f"{directory}/sessions.json", {})
            row["usageFamilySessionIds"] = [*rows.get(key, {}).get("usageFamilySessionIds", []), session_id]
            timestamps = {name: chat.clock_ms for name in ("pinnedAt", "archivedAt") if name in row}
            rows[key] = row | timestamps | {"updatedAt": chat.clock_ms}
        return chat

    def add_job(self, spec: JsonObject) -> None:
        """Add the runs of a cron job, its run log and its entry in `jobs.json`."""
        job_id = generate_stable_id(spec["name"])
        runs = [self._add_run(spec, job_id, run_age) for run_age in reversed(range(spec["runs"]))]
        self.jsonl_files[f"cron/runs/{job_id}.jsonl"] = encode_jsonl(runs)
        last_run = runs[-1]
        minute, hour = reversed(spec["time"].split(":"))
        state = {
            "lastStatus": last_run["status"],
            "lastRunAtMs": last_run["runAtMs"],
            "lastDurationMs": last_run["durationMs"],
            "lastError": last_run.get("error"),
            "consecutiveErrors": [run["status"] for run in reversed(runs)].index("ok"),
        }
        self.json_files["cron/jobs.json"]["jobs"].append(
            {
                "id": job_id,
                "name": spec["name"],
                "agentId": spec.get("agent", "main"),
                "enabled": True,
                "schedule": {"kind": "cron", "expr": f"{int(minute)} {int(hour)} */{spec['every']} * *"},
                "payload": {"kind": "agentTurn", "message": spec["task"]},
                "state": state,
            }
        )

    def _add_run(self, job_spec: JsonObject, job_id: str, run_age: int) -> JsonObject:
        """Add the transcript of one run, unless it was rejected, and return its run log entry."""
        name = f"{job_spec['name']} {run_age}"
        start = (run_age * job_spec["every"], job_spec["time"])
        start_ms = self._compute_start_time(*start)
        end_ms = start_ms + 40
        error = job_spec.get("rejected", {}).get(str(run_age))
        if not error:
            steps = job_spec["override"].get(str(run_age), job_spec["steps"])
            chat_spec = {
                "name": name,
                "key": f"cron:{job_id}",
                "start": start,
                "row": {"label": f"Cron: {job_spec['name']}"},
                "steps": [{"cron": (job_id, job_spec["name"], job_spec["task"])}, *steps],
            }
            end_ms = self.add_chat(job_spec | chat_spec).clock_ms
            error = steps[-1].get("error") or steps[-1].get("run_error")
        session_id = generate_stable_id(name)
        return {
            "ts": end_ms,
            "jobId": job_id,
            "action": "finished",
            "status": "error" if error else "ok",
            "sessionId": session_id,
            "sessionKey": f"agent:{job_spec.get('agent', 'main')}:cron:{job_id}:run:{session_id}",
            "runAtMs": start_ms,
            "durationMs": end_ms - start_ms,
        } | ({"error": error} if error else {})

    def _compute_start_time(self, days_ago: int, time_of_day: str) -> int:
        """Return the scripted time in epoch milliseconds, but no later than five minutes ago."""
        scripted_time = datetime.combine(
            self._now.date() - timedelta(days_ago), time.fromisoformat(time_of_day)
        )
        return int(min(scripted_time, self._now - timedelta(minutes=5)).timestamp()) * 1000
