"""A scripted stand-in for the model providers. Each API's wire format is a module with the same functions:

read(document, path) -> Prompt      what a request asks
events(call) -> [document]          a streamed answer
whole(call) -> document             an answer that is not streamed
"""
