"""What any program needs: errors, files, tables, the terminal and the machine. It knows nothing of DQN."""
