project('agentjail', 'c',
  version: '0.2.0',
  license: 'MIT',
  meson_version: '>= 0.61',
  default_options: ['c_std=gnu11', 'warning_level=2', 'buildtype=debugoptimized', 'b_pie=true',
    'b_staticpic=false'])

cc = meson.get_compiler('c')

add_project_arguments(
  '-D_GNU_SOURCE',
  '-DAGENTJAIL_VERSION="@0@"'.format(meson.project_version()),
  cc.get_supported_arguments(
    '-Wconversion', '-Wshadow', '-Wformat=2', '-Wundef', '-Wvla', '-Wwrite-strings',
    '-Wstrict-prototypes', '-Wmissing-prototypes', '-Wimplicit-fallthrough',
    '-fvisibility=hidden', '-fno-plt', '-fstack-protector-strong', '-fstack-clash-protection'),
  language: 'c')
if get_option('optimization') != '0' and get_option('b_sanitize') == 'none'
  add_project_arguments('-U_FORTIFY_SOURCE', '-D_FORTIFY_SOURCE=2', language: 'c')
endif
if get_option('fuzz')
  add_project_arguments('-fsanitize=fuzzer-no-link', language: 'c')
endif
add_project_link_arguments('-Wl,-z,relro,-z,now', language: 'c')

# Headers are included by their path from here, so a file's includes show which folders it uses.
root_include = include_directories('.')

# Meson falls back to a shared library where there is no static one.
embedded = {'static': get_option('embed_libraries')}

subdir('common')
subdir('profiles')
subdir('policy')
subdir('policy/tools')
subdir('plan')
subdir('reader')
subdir('launcher')
subdir('bpf')
subdir('decode')
if have_observer
  subdir('observer')
  have_observer = not is_disabler(worker_dep)
endif
subdir('broker')
report_needs = []
have_report = true
foreach name : ['libcurl', 'ncursesw', 'sqlite3', 'zlib']
  report_needs += dependency(name, required: get_option('report'))
  have_report = have_report and report_needs[-1].found()
endforeach
if have_report
  subdir('report')
endif
subdir('checkpoint')
subdir('man')
subdir('completions')
subdir('packaging')
if get_option('tests')
  subdir('tests')
endif
