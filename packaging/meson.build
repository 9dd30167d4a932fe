# Not active where it is installed: the Debian package links it into /etc on hosts that need it.
install_data('apparmor/agentjail', install_dir: get_option('datadir') / 'agentjail/apparmor')

if have_observer
  unit_folder = 'lib/systemd/system'
  configure_file(input: 'systemd/agentjail-observer.service.in', output: '@BASENAME@',
    configuration: {'sbindir': get_option('prefix') / get_option('sbindir')}, install_dir: unit_folder)
  install_data('systemd/agentjail-observer.socket', install_dir: unit_folder)
  install_data('sysusers/agentjail-observer.conf', install_dir: 'lib/sysusers.d')
endif
