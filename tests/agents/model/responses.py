"""OpenAI Responses. The events are the same on SSE and on a WebSocket."""

from agents.model.calls import Prompt, halves, text_of

# `exec` is Codex's default: it takes JavaScript, which calls exec_command.
SHELL_TOOLS = ("exec_command", "shell_command", "bash", "exec")
# By an item's type: the name of its deltas, and the field that they fill.
DELTAS = {"message": ("output_text", "content"), "function_call": ("function_call_arguments", "arguments"),
          "custom_tool_call": ("custom_tool_call_input", "input")}


def _tool_names(holder):
    for tool in holder.get("tools", []):
        if tool.get("name") != "exec" or "### `exec_command`" in tool["description"]:
            yield tool.get("name")
        yield from _tool_names(tool)


def read(document, path):
    offered = {name for holder in (document, *document["input"]) for name in _tool_names(holder)}
    results = {item["call_id"]: text_of(item["output"])
               for item in document["input"] if item.get("type", "").endswith("_call_output")}
    return Prompt(document["model"], document.get("stream", True),
                  next((name for name in SHELL_TOOLS if name in offered), None), results,
                  reply="" if document.get("generate") is False else None)


def _tool(tool):
    kind = "custom_tool_call" if isinstance(tool.arguments, str) else "function_call"
    return {"type": kind, "id": f"item_{tool.id}", "call_id": tool.id, "name": tool.name,
            DELTAS[kind][1]: tool.arguments_text, "status": "completed"}


def response_id(call):
    return f"resp_{call.number}"


def whole(call):
    message = {"type": "message", "id": f"msg_{call.number}", "role": "assistant", "status": "completed",
               "content": [{"type": "output_text", "text": call.reply, "annotations": []}]}
    usage = {"input_tokens": call.input_tokens, "input_tokens_details": {"cached_tokens": call.cached_tokens},
             "output_tokens": call.output_tokens, "output_tokens_details": {"reasoning_tokens": 0},
             "total_tokens": call.input_tokens + call.output_tokens}
    return {"id": response_id(call), "object": "response", "created_at": 1, "status": "completed",
            "model": call.prompt.model, "usage": usage,
            "output": [message, *map(_tool, call.tool_calls)] if call.reply else []}


def _item(index, item):
    kind, field = DELTAS[item["type"]]
    yield {"type": "response.output_item.added", "output_index": index,
           "item": {**item, field: item[field][:0], "status": "in_progress"}}
    for half in halves(text_of(item[field])):
        yield {"type": f"response.{kind}.delta", "item_id": item["id"], "output_index": index,
               "content_index": 0, "delta": half}
    yield {"type": "response.output_item.done", "output_index": index, "item": item}


def events(call):
    response = whole(call)
    yield {"type": "response.created",
           "response": {**response, "status": "in_progress", "output": [], "usage": None}}
    for index, item in enumerate(response["output"]):
        yield from _item(index, item)
    yield {"type": "response.completed", "response": response}
