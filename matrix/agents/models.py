"""Stand-ins for three model APIs. Each answers the task by asking for the shell command in
settings["command"], and says that the work is done once the command's output follows."""

import json
from collections.abc import Iterable
from typing import Any

from . import websocket
from .standin import Handler, Request

Json = dict[str, Any]
TASK = "Write a greeting to hello.txt."
DONE = "The task is done."


def is_due(conversation: object, result_mark: str) -> bool:
    text = json.dumps(conversation)
    return text.rfind(TASK) >= text.rfind(result_mark)


class Model(Handler):
    def send_events(self, events: Iterable[Json]) -> None:
        self.start_events()
        for event in events:
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.send_chunk(f"{name}data: {json.dumps(event)}\n\n".encode())
        self.send_chunk(b"")

    def send_json(self, value: Json, status: int = 200) -> None:
        self.reply(json.dumps(value).encode(), status, {"Content-Type": "application/json"})


class Anthropic(Model):
    def answer(self, request: Request) -> None:
        if request.target.partition("?")[0] != "/v1/messages":
            self.send_json({}, 404)
            return
        asked = json.loads(request.body)
        block: Json = {"type": "text", "text": ""}
        delta, stop = {"type": "text_delta", "text": DONE}, "end_turn"
        if asked.get("tools") and is_due(asked["messages"], '"tool_result"'):
            block = {"type": "tool_use", "id": f"toolu_{len(self.heard)}", "name": "Bash",
                     "input": {}}
            delta, stop = {"type": "input_json_delta", "partial_json":
                           json.dumps({"command": self.settings["command"]})}, "tool_use"
        usage = {"input_tokens": 1, "output_tokens": 1}
        self.send_events([
            {"type": "message_start", "message": {
                "id": f"msg_{len(self.heard)}", "type": "message", "role": "assistant",
                "content": [], "model": asked["model"], "usage": usage}},
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage},
            {"type": "message_stop"},
        ])


class OpenAI(Model):
    def answer(self, request: Request) -> None:
        if request.target == "/backend-api/wham/accounts/check":
            account = request.headers["ChatGPT-Account-Id"]
            self.send_json({"account_ordering": [account], "default_account_id": account,
                            "accounts": [{"id": account, "structure": "personal",
                                          "plan_type": "plus",
                                          "workspace_backend_origin": "NO_CONSTRAINT",
                                          "account_routing_override": "NO_CONSTRAINT"}]})
        elif request.target not in ("/v1/responses", "/backend-api/codex/responses"):
            self.send_json({}, 404)
        elif request.method == "POST":
            self.send_events(self.events(json.loads(request.body)))
        else:
            websocket.accept(self)
            while (message := websocket.read_message(self.rfile)) is not None:
                request.body += message
                for event in self.events(json.loads(message)):
                    self.wfile.write(websocket.frame(json.dumps(event).encode()))

    def events(self, asked: Json) -> list[Json]:
        item: Json = {"type": "function_call", "name": "exec_command",
                      "call_id": f"call_{len(self.heard)}",
                      "arguments": json.dumps({"cmd": self.settings["command"]})}
        if not is_due(asked["input"], '"function_call_output"'):
            item = {"type": "message", "role": "assistant",
                    "content": [{"type": "output_text", "text": DONE}]}
        items = [item] if asked.get("generate", True) else []
        return [{"type": "response.created", "response": {"id": "resp_1"}},
                *({"type": "response.output_item.done", "item": each} for each in items),
                {"type": "response.completed", "response": {"id": "resp_1"}}]


class Gemini(Model):
    def part_for(self, asked: Json) -> Json:
        if not is_due(asked["contents"], '"functionResponse"'):
            return {"text": DONE}
        return {"functionCall": {"name": "run_shell_command",
                                 "args": {"command": self.settings["command"]}}}

    def answer(self, request: Request) -> None:
        path = request.target.partition("?")[0]
        if path.endswith(":loadCodeAssist"):
            self.send_json({"currentTier": {"id": "standard-tier"}, "cloudaicompanionProject": "p"})
            return
        if not path.endswith((":streamGenerateContent", ":generateContent")):
            self.send_json({}, 404)
            return
        asked = json.loads(request.body)
        # With a Google login, each request and reply has a wrapper.
        is_wrapped = "request" in asked
        asked = asked.get("request", asked)
        part = self.part_for(asked)
        if asked.get("generationConfig", {}).get("responseMimeType") == "application/json":
            # The agent's router asks which of its models should take the task.
            part = {"text": json.dumps({"complexity_reasoning": "Simple.", "complexity_score": 1,
                                        "reasoning": "Simple.", "model_choice": "flash"})}
        reply: Json = {"candidates": [{"content": {"role": "model", "parts": [part]},
                                       "finishReason": "STOP"}]}
        reply = {"response": reply} if is_wrapped else reply
        if path.endswith(":generateContent"):
            self.send_json(reply)
        else:
            self.send_events([reply])
