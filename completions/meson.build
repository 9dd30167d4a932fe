data = get_option('datadir')

install_data('agentjail.bash', 'agentjail.bash', rename: ['agentjail', 'agentjail-observer'],
  install_dir: data / 'bash-completion/completions')
install_data('agentjail.zsh', rename: '_agentjail', install_dir: data / 'zsh/site-functions')
install_data('agentjail.fish', 'agentjail-observer.fish', install_dir: data / 'fish/vendor_completions.d')
