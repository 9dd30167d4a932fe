"""Gemini's generateContent."""

import json
import re

from agents.model.calls import Prompt, halves

SHELL_TOOL = "run_shell_command"
# Gemini CLI first asks a small model which large one to use.
ROUTING = json.dumps({"complexity_reasoning": "A script.", "complexity_score": 1})


def read(document, path):
    offered = [function["name"] for tool in document.get("tools", [])
               for function in tool.get("functionDeclarations", [])]
    answers = [part["functionResponse"] for content in document["contents"] for part in content["parts"]
               if "functionResponse" in part]
    results = {answer["id"]: "".join(map(str, answer["response"].values())) for answer in answers}
    routing = "complexity_score" in str(document.get("generationConfig"))
    return Prompt(re.search("models/([^:]+)", path)[1], ":stream" in path,
                  SHELL_TOOL if SHELL_TOOL in offered else None, results, ROUTING if routing else None)


def _chunk(call, parts, **candidate):
    return {"candidates": [{"index": 0, "content": {"role": "model", "parts": parts}, **candidate}],
            "modelVersion": call.prompt.model, "responseId": f"response-{call.number}"}


def _last_chunk(call, text):
    tools = [{"functionCall": {"id": tool.id, "name": tool.name, "args": tool.arguments}}
             for tool in call.tool_calls]
    usage = {"promptTokenCount": call.input_tokens, "cachedContentTokenCount": call.cached_tokens,
             "candidatesTokenCount": call.output_tokens,
             "totalTokenCount": call.input_tokens + call.output_tokens}
    return {**_chunk(call, [{"text": text}, *tools], finishReason="STOP"), "usageMetadata": usage}


def whole(call):
    return _last_chunk(call, call.reply)


def events(call):
    first, second = halves(call.reply)
    return [_chunk(call, [{"text": first}]), _last_chunk(call, second)]
