"""Google's Code Assist, which Gemini CLI uses with a login: generateContent in an envelope."""

from agents.model import gemini


def read(document, path):
    return gemini.read(document["request"], f"models/{document['model']}{path.removeprefix('/v1internal')}")


def whole(call):
    return {"response": gemini.whole(call)}


def events(call):
    return [{"response": event} for event in gemini.events(call)]
