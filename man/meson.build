install_man('agentjail.1', 'agentjail-reader.1', 'agentjail-profile.5', 'agentjail-record.5')
if have_checkpoint
  install_man('agentjail-checkpoint.1')
endif
if have_report
  install_man('agentjail-report.1')
endif
if have_broker
  install_man('agentjail-broker.1')
endif
if have_observer
  install_man('agentjail-observer.8')
endif
