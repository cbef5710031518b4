from adjudge.cli import start

start()
