"""Applies the steps of `history.toml` to a transcript, with realistic timing, usage and tool results."""

import difflib
import json
import re

from oc_tui.demo.chat_builder import ChatBuilder, JsonObject, build_text_block

_MINUTE_MS = 60_000
_SYSTEM_PROMPT_TOKENS = 9000
_WORKSPACE_DIRECTORY = "/srv/workspace"
_ONE_PIXEL_PNG = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg=="
)


class ScriptedChat(ChatBuilder):
    """`price` is dollars per million input and output tokens. `workspace` maps paths to file contents."""

    def __init__(
        self, session_id: str, start_ms: int, model: str, price: list[float], workspace: dict[str, str]
    ) -> None:
        super().__init__(session_id, start_ms, cwd=_WORKSPACE_DIRECTORY)
        self.model = model
        self._price = price
        self._workspace = workspace
        self._turn_parent_ids: list[str | None] = []
        self._output_by_process: dict[str, str] = {}

    def apply_step(self, step: JsonObject) -> None:
        self.interval_ms = 4000
        match step:
            case {"user": text}:
                self.interval_ms = 45_000
                self._turn_parent_ids.append(self.leaf_id)
                image = {"type": "image", "mimeType": "image/png", "data": _ONE_PIXEL_PNG}
                self.add_user_message(
                    [build_text_block(text), image] if "image" in step else text, step.get("sender", "")
                )
            case {"reply": text}:
                self.add_reply(text, thinking=step.get("think", ""), usage=self._build_usage(step))
            case {"run": command}:
                self._run_command(step, command)
            case {"poll": process_id}:
                self._poll_process(step, process_id)
            case {"read": path}:
                content = self._workspace[path] = step.get("content") or self._workspace[path]
                call = self._add_call(step, "read", path=path)
                self._add_result(call, content, {"kind": "text", "content": content})
            case {"write": path, "content": content}:
                call = self._add_call(step, "write", path=path, content=content)
                details = {"created": path not in self._workspace} | self._update_file(path, content)
                self._add_result(call, f"Wrote {len(content.encode())} bytes to {path}", details)
            case {"edit": path, "old": old_text, "new": new_text}:
                self._edit_file(step, path, old_text, new_text)
            case {"patch": patch}:
                self._apply_patch(step, patch)
            case {"tool": name, "arguments": arguments, "output": output}:
                call = self._add_call(step, name, **arguments)
                self.add_tool_result(
                    call, output if isinstance(output, str) else json.dumps(output, indent=2)
                )
            case {"error": text}:
                self.add_failed_reply(text, cost=0, tokens=(0, 0, 0))
            case {"heartbeats": count}:
                for answer in ["HEARTBEAT_OK"] * count + ([step["alert"]] if "alert" in step else []):
                    self.clock_ms += 30 * _MINUTE_MS
                    self.add_heartbeat(answer, usage=self._build_usage({}))
            case {"compaction": summary}:
                self.add_compaction(summary)
            case {"wait": minutes}:
                self.clock_ms += minutes * _MINUTE_MS
            case {"undo": turn_count}:
                self.branch_from(self._turn_parent_ids[-turn_count])
            case {"hook": name, "payload": payload}:
                self.add_hook_prompt(name, payload)
            case {"task": task}:
                self.add_subagent_prompt(task)
            case {"cron": prompt_fields}:
                self.add_cron_prompt(*prompt_fields)
            case _:
                raise ValueError(f"unknown step in history.toml: {step}")

    def _run_command(self, step: JsonObject, command: str) -> None:
        call = self._add_call(
            step, "exec", command=command, **({"workdir": step["cwd"]} if "cwd" in step else {})
        )
        if process_id := step.get("background"):
            self.interval_ms = 10_000
            self._output_by_process[process_id] = ""
            details = {"status": "running", "sessionId": process_id}
            self._add_result(call, f"Command still running (session {process_id}, pid 4242).", details)
        else:
            self.add_tool_result(call, step["output"] or "(no output)", step.get("exit", 0), self.interval_ms)

    def _poll_process(self, step: JsonObject, process_id: str) -> None:
        call = self._add_call(step, "process", action="poll", sessionId=process_id)
        self._output_by_process[process_id] += step["output"] + "\n"
        details = {
            "status": "running",
            "sessionId": process_id,
            "aggregated": self._output_by_process[process_id],
        }
        status_line = "Process still running."
        if "exit" in step:
            details |= {"status": "completed", "exitCode": step["exit"]}
            status_line = f"Process exited with code {step['exit']}."
        self._add_result(call, f"{step['output']}\n\n{status_line}", details)

    def _edit_file(self, step: JsonObject, path: str, old_text: str, new_text: str) -> None:
        call = self._add_call(step, "edit", path=path, edits=[{"oldText": old_text, "newText": new_text}])
        if old_text in self._workspace[path]:
            details = self._update_file(path, self._workspace[path].replace(old_text, new_text))
            self._add_result(call, f"Replaced 1 block in {path}", details)
        else:
            details = {"status": "error", "tool": "edit", "error": f"oldText was not found in {path}"}
            self._add_result(call, json.dumps(details, indent=2), details)

    def _apply_patch(self, step: JsonObject, patch: str) -> None:
        """Add the call and its result. The workspace is not updated."""
        call = self._add_call(step, "apply_patch", input=f"*** Begin Patch\n{patch}\n*** End Patch")
        summary = {
            key: re.findall(rf"(?m)^\*\*\* {action} File: (.*)", patch)
            for key, action in (("added", "Add"), ("modified", "Update"), ("deleted", "Delete"))
        }
        lines = [f"{key[0].upper()} {path}" for key, paths in summary.items() for path in paths]
        self._add_result(call, "\n".join(["Applied the patch:", *lines]), {"summary": summary})

    def _update_file(self, path: str, content: str) -> JsonObject:
        """Store `content` in the workspace and return the `details` of the change."""
        old_lines = self._workspace.get(path, "").splitlines(keepends=True)
        self._workspace[path] = content
        diff_lines = difflib.unified_diff(old_lines, content.splitlines(keepends=True), path, path)
        return {"changed": True, "patch": "".join(diff_lines)}

    def _add_call(self, step: JsonObject, tool: str, /, **arguments: object) -> JsonObject:
        call = self.build_tool_call(tool, **arguments)
        self.add_reply(
            step.get("say", ""), call, thinking=step.get("think", ""), usage=self._build_usage(step)
        )
        self.interval_ms = step.get("ms", 200)
        return call

    def _add_result(self, call: JsonObject, text: str, details: JsonObject) -> None:
        self.add_message(
            "toolResult",
            toolCallId=call["id"],
            toolName=call["name"],
            content=[build_text_block(text)],
            details=details,
            isError=details.get("status") == "error",
        )

    def _build_usage(self, step: JsonObject) -> JsonObject:
        is_first_reply = len(self.entries) <= 2
        tokens = {
            "input": 500,
            "output": 12 + sum(len(step.get(key, "")) for key in ("reply", "say", "think", "run", "content")),
            "cacheRead": 0 if is_first_reply else _SYSTEM_PROMPT_TOKENS + 400 * len(self.entries),
            "cacheWrite": _SYSTEM_PROMPT_TOKENS if is_first_reply else 400,
        }
        input_price, output_price = self._price
        prices = (input_price, output_price, input_price * 0.1, input_price * 1.25)
        costs = {
            key: round(count * price / 1e6, 6)
            for (key, count), price in zip(tokens.items(), prices, strict=True)
        }
        return tokens | {
            "totalTokens": sum(tokens.values()),
            "cost": costs | {"total": round(sum(costs.values()), 6)},
        }
