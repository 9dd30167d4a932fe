"""Anthropic Messages."""

from agents.model.calls import Prompt, halves, text_of


def read(document, path):
    tools = [tool["name"] for tool in document.get("tools", [])
             if tool["name"].lower() in ("bash", "run_commands")]
    blocks = [block for message in document["messages"] if isinstance(message["content"], list)
              for block in message["content"]]
    results = {block["tool_use_id"]: text_of(block.get("content"))
               for block in blocks if block["type"] == "tool_result"}
    final = next((tool["name"] for tool in document.get("tools", []) if tool["name"] == "submit_and_exit"), None)
    return Prompt(document["model"], document.get("stream", False), next(iter(tools), None), results,
                  final_tool=final)


def whole(call):
    uses = [{"type": "tool_use", "id": tool.id, "name": tool.name, "input": tool.arguments}
            for tool in call.tool_calls]
    usage = {"input_tokens": call.input_tokens - call.cached_tokens, "cache_creation_input_tokens": 0,
             "cache_read_input_tokens": call.cached_tokens, "output_tokens": call.output_tokens}
    return {"id": f"msg_{call.number}", "type": "message", "role": "assistant", "model": call.prompt.model,
            "content": [{"type": "text", "text": call.reply}, *uses], "usage": usage,
            "stop_reason": "tool_use" if uses else "end_turn", "stop_sequence": None}


def _block(index, start, deltas):
    yield {"type": "content_block_start", "index": index, "content_block": start}
    yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
    yield {"type": "content_block_stop", "index": index}


def events(call):
    message = whole(call)
    yield {"type": "message_start", "message": {**message, "content": [], "stop_reason": None,
                                                "usage": {**message["usage"], "output_tokens": 1}}}
    yield {"type": "ping"}
    yield from _block(0, {"type": "text", "text": ""},
                      [{"type": "text_delta", "text": half} for half in halves(call.reply)])
    for index, tool in enumerate(call.tool_calls, 1):
        deltas = [{"type": "input_json_delta", "partial_json": half} for half in halves(tool.arguments_text)]
        yield from _block(index, {**message["content"][index], "input": {}}, deltas)
    yield {"type": "message_delta", "delta": {"stop_reason": message["stop_reason"], "stop_sequence": None},
           "usage": {"output_tokens": call.output_tokens}}
    yield {"type": "message_stop"}
