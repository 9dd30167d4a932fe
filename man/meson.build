install_man('agentjail.1', 'agentjail-profile.5', 'agentjail-record.5')
if have_observer
  install_man('agentjail-observer.8')
endif
