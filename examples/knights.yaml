# PettingZoo's Knights Archers Zombies. Only a kill is rewarded, and agents die in mid-episode.
# Expect the return to rise from about 0.6 to about 1 in this short run.
env: pettingzoo.butterfly.knights_archers_zombies_v11:parallel_env
steps: 5e4
