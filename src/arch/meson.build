subdir(machine)
