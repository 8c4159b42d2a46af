installation = import('python').find_installation(pure: false)
installation.install_sources(
  'cutrace/__init__.py', 'cutrace/__main__.py', 'cutrace/_command.py', 'cutrace/_library.py',
  'cutrace/_marks.py', 'cutrace/_profile.py', 'cutrace/_run.py', 'cutrace/py.typed',
  subdir: 'cutrace')

# The command and the library find each other there as they do under a prefix.
package = installation.get_install_dir() / 'cutrace'
