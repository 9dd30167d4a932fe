broker_dependencies = [
  policy_dep,
  decode_dep,
  dependency('jansson', version: '>= 2.11', required: get_option('broker'), disabler: true),
  dependency('openssl', version: '>= 3.0', required: get_option('broker'), disabler: true),
]
broker_dep = declare_dependency(
  link_with: static_library('broker',
    files(
      'credentials.c',
      'form.c',
      'http.c',
      'login/document.c',
      'request.c',
      'response.c',
      'scrub.c',
      'websocket.c',
    ),
    dependencies: broker_dependencies),
  dependencies: broker_dependencies)
have_broker = not is_disabler(broker_dep)

executable('agentjail-broker',
  files(
    'authority.c',
    'conversation.c',
    'git.c',
    'login/client.c',
    'login/endpoint.c',
    'login/file.c',
    'login/keeper.c',
    'login/stand_in.c',
    'main.c',
    'recorder.c',
    'session.c',
    'stream.c',
    'trust.c',
  ),
  dependencies: [broker_dep, sandbox_dep],
  install: true)
