# PettingZoo's Knights Archers Zombies. Only a kill pays, and agents die in mid-episode.
env: pettingzoo.butterfly.knights_archers_zombies_v11:parallel_env
adapter: {success: return > 0}
steps: 5e4
