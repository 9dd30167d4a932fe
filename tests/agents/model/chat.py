"""OpenAI Chat Completions."""

from agents.model.calls import Prompt, halves, text_of


def read(document, path):
    offered = [tool["function"]["name"] for tool in document.get("tools", [])]
    shell_tool = next((name for name in offered if name in ("bash", "run_shell_command")), None)
    results = {message["tool_call_id"]: text_of(message["content"])
               for message in document["messages"] if message["role"] == "tool"}
    return Prompt(document["model"], document.get("stream", False), shell_tool, results)


def _tool(tool, arguments):
    return {"id": tool.id, "type": "function", "function": {"name": tool.name, "arguments": arguments}}


def whole(call):
    message = {"role": "assistant", "content": call.reply,
               "tool_calls": [_tool(tool, tool.arguments_text) for tool in call.tool_calls]}
    usage = {"prompt_tokens": call.input_tokens, "completion_tokens": call.output_tokens,
             "prompt_tokens_details": {"cached_tokens": call.cached_tokens},
             "total_tokens": call.input_tokens + call.output_tokens}
    choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if call.tool_calls else "stop"}
    return {"id": f"chatcmpl-{call.number}", "object": "chat.completion", "created": 1,
            "model": call.prompt.model, "choices": [choice], "usage": usage}


def events(call):
    completion = whole(call)
    common = {**completion, "object": "chat.completion.chunk", "usage": None}

    def chunk(finish_reason=None, **delta):
        return {**common, "choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]}

    yield from (chunk(role="assistant", content=half) for half in halves(call.reply))
    for index, tool in enumerate(call.tool_calls):
        first, second = halves(tool.arguments_text)
        yield chunk(tool_calls=[{"index": index, **_tool(tool, first)}])
        yield chunk(tool_calls=[{"index": index, "function": {"arguments": second}}])
    yield chunk(completion["choices"][0]["finish_reason"])
    yield {**common, "choices": [], "usage": completion["usage"]}
    yield "[DONE]"
