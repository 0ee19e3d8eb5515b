"""Generates the messages of one turn: a prompt, tool calls with their results, and a reply."""

import base64

_WORKSPACE_FILE_COUNT = 200
_TOOLS = ["exec"] * 8 + ["read"] * 4 + ["write", "write", "edit"]
_PROMPT_TARGETS = ("user", "reset", "deleted", "giant")


def _build_content(text):
    return [{"type": "text", "text": text}]


class TurnGenerator:
    def __init__(self, text_generator):
        self._text, self._rng = text_generator, text_generator.rng
        self._workspace_paths = [text_generator.generate_path() for _ in range(_WORKSPACE_FILE_COUNT)]
        self._file_contents = {}

    def generate_turn(self, language, prompt, target="", injected_text="", has_tools=True):
        """`injected_text` goes into the part that `target` names."""
        text = self._text
        content = _build_content(injected_text if target in _PROMPT_TARGETS else prompt)
        if has_tools and self._rng.random() < 0.004:
            data = base64.b64encode(self._rng.randbytes(text.sample_lognormal(90_000, 0.7))).decode()
            content.append({"type": "image", "mimeType": "image/png", "data": data})
        yield {"role": "user", "content": content}

        for step in range(1 if target else has_tools * (text.sample_lognormal(2.5) - 1)):
            tool, arguments, output = self._generate_call(language, target, injected_text)
            call_id = f"call_{text.generate_hex(20)}"
            blocks = [{"type": "toolCall", "id": call_id, "name": tool, "arguments": arguments}]
            if target == "thinking":
                blocks.insert(0, {"type": "thinking", "thinking": injected_text})
            elif step == 0 and self._rng.random() < 0.6:
                thinking = text.generate_prose("en", text.sample_lognormal(50))
                blocks.insert(0, {"type": "thinking", "thinking": thinking})
            yield self._build_assistant_message(blocks, "toolUse")
            is_error = tool in ("exec", "read") and self._rng.random() < 0.04
            result = {"toolCallId": call_id, "toolName": tool, "content": _build_content(output)}
            yield {"role": "toolResult", **result, "isError": is_error}

        reply = injected_text if target == "assistant" else text.generate_reply(language)
        yield self._build_assistant_message(_build_content(reply), "stop")

    def _generate_call(self, language, target, injected_text):
        """Return the tool, its arguments and its output."""
        text = self._text
        tool = "exec" if target else self._rng.choice(_TOOLS)
        if tool in ("write", "edit"):
            return *self._generate_file_change(language, tool), text.generate_output(language, 1)
        line_count = 4000 if target == "long output" else min(text.sample_lognormal(8, 1.5), 12_000)
        output = text.generate_output(language, line_count)
        if target in ("output", "long output"):
            output += f"\n{injected_text}"
        if tool == "read":
            return tool, {"path": text.generate_path()}, output
        return tool, {"command": injected_text if target == "command" else text.generate_command()}, output

    def _generate_file_change(self, language, tool):
        """Edits and half of the writes go to a small set of files, which therefore have many versions."""
        text, path = self._text, self._rng.choice(self._workspace_paths)
        if tool == "edit" and (content := self._file_contents.get(path)):
            old_text, new_text = self._rng.choice(content.split("\n")), text.generate_output(language, 1)
            self._file_contents[path] = content.replace(old_text, new_text, 1)
            return "edit", {"path": path, "edits": [{"oldText": old_text, "newText": new_text}]}
        content = text.generate_output(language, text.sample_lognormal(15))
        if self._rng.random() < 0.5:
            return "write", {"path": text.generate_path(), "content": content}
        self._file_contents[path] = content
        return "write", {"path": path, "content": content}

    def _build_assistant_message(self, content, stop_reason):
        """A third of the replies record no price, and use a model that the price table knows."""
        input_tokens, output_tokens = self._text.sample_lognormal(4000), self._text.sample_lognormal(200)
        provider, model = self._rng.choice(
            [("demo", "demo-large"), ("demo", "demo-small"), ("anthropic", "claude-sonnet-4-5")]
        )
        cost = dict.fromkeys(("input", "output", "cacheRead", "cacheWrite"), 0)
        if provider == "demo":
            cost |= {"input": input_tokens * 3e-6, "output": output_tokens * 15e-6}
        usage = {"input": input_tokens, "output": output_tokens, "cacheRead": 0, "cacheWrite": 0}
        usage |= {"totalTokens": input_tokens + output_tokens, "cost": cost | {"total": sum(cost.values())}}
        return {
            "role": "assistant", "content": content, "api": "openai-completions", "provider": provider,
            "model": model, "stopReason": stop_reason, "usage": usage,
        }  # fmt: skip
