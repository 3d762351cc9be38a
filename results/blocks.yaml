# The arguments of `rllib-novelty train` behind each archive in this folder.
table-1-pass-local: table-1 --set env=grid/pass --set sharing=local
smac-sim-8m: smac-sim-8m
table-1-pass-mace: table-1 --set env=grid/pass --set sharing=mace
smac-sim-3m: smac-sim-3m
smac-sim-2m_vs_1z: smac-sim-2m_vs_1z
smac-sim-3m-shaped: smac-sim-3m-shaped
multi-room-mace: grid/multi-room --set sharing=mace --grid scheme=lifelong,hybrid --grid seed=0,1,2
figure-11: figure-11 --grid seed=0,1,2
table-1-pass-sum: table-1 --set env=grid/pass --set sharing=sum
table-1-narrow-corridor-local: table-1 --set env=grid/pass-narrow-corridor --set sharing=local
table-1-narrow-corridor-sum: table-1 --set env=grid/pass-narrow-corridor --set sharing=sum --set steps=80e6
table-1-narrow-corridor-mace: table-1 --set env=grid/pass-narrow-corridor --set sharing=mace
table-1-small-coor-local: table-1 --set env=overcooked/small-coor --set sharing=local --set steps=10e6 --grid seed=0,1,2
table-1-narrow-counter-local: table-1 --set env=overcooked/narrow-counter --set sharing=local --set steps=20e6 --grid seed=0,1,2
table-1-small-coor-sum: table-1 --set env=overcooked/small-coor --set sharing=sum --set steps=10e6 --grid seed=0,1,2
table-1-narrow-counter-sum: table-1 --set env=overcooked/narrow-counter --set sharing=sum --set steps=20e6 --grid seed=0,1,2
table-1-small-coor-mace: table-1 --set env=overcooked/small-coor --set sharing=mace --set steps=10e6 --grid seed=0,1,2
table-1-narrow-counter-mace: table-1 --set env=overcooked/narrow-counter --set sharing=mace --set steps=20e6 --grid seed=0,1,2
control-80M: grid/pass --set scheme=lifelong --set steps=80e6 --grid seed=0,1,2
control-coef: grid/pass --grid scheme=lifelong,episodic,additive --grid novelty.coef=0.1,1 --grid seed=0,1,2
control-plain-model: grid/pass --set model.layer_norm=false --set model.sines=false --grid scheme=lifelong,hybrid --grid seed=0,1,2
control-normalised-rnd: overcooked/small-coor --set novelty.normalise_rnd=true --grid scheme=lifelong,hybrid --grid seed=0,1,2
control-no-bonus: overcooked/small-coor --set scheme=none --grid seed=0,1,2
figure-5-maze: figure-5 --set env=grid/maze --grid seed=0,1,2
figure-6: figure-6 --grid env=grid/maze,grid/pass-small-room,grid/pass-double-room,grid/pass-wide-corridor --grid seed=0,1,2
# No trial is run twice: Figure 12's whole episode and Figure 10's `lifelong` are in other blocks.
figure-12: figure-12 --grid novelty.window=1,10,50 --grid seed=0,1,2
figure-10: figure-10 --grid scheme=episodic,hybrid --grid seed=0,1,2
figure-7-more-exchange: figure-7 --set env=overcooked/more-exchange --set steps=20e6 --grid seed=0,1,2
figure-8-more-exchange: figure-8 --set env=overcooked/more-exchange --set steps=20e6 --grid seed=0,1,2
figure-7-2m_vs_1z: figure-7 --set env=smac-sim/2m_vs_1z --grid scheme=episodic,lifelong --grid seed=0,1,2
figure-7-3m: figure-7 --set env=smac-sim/3m --grid scheme=episodic,lifelong --grid seed=0,1,2
figure-7-3m-kills: figure-7 --set env=smac-sim/3m --set env_config.reward=kills --set steps=2e6 --grid seed=0,1,2
figure-7-3m-kills-only: figure-7 --set env=smac-sim/3m --set env_config.reward=kills-only --set steps=1e6 --grid seed=0,1
figure-7-8m-kills-only: figure-7 --set env=smac-sim/8m --set env_config.reward=kills-only --set steps=1e6 --grid seed=0
figure-10-small-coor: figure-10-reachability --set env=overcooked/small-coor --grid scheme=episodic,hybrid --grid seed=0,1,2
figure-10-more-exchange: figure-10-reachability --set env=overcooked/more-exchange --grid scheme=episodic,hybrid --grid seed=0,1,2
figure-10-2m_vs_1z: figure-10-reachability --set env=smac-sim/2m_vs_1z --grid scheme=episodic,hybrid --grid seed=0,1,2
control-gru: grid/pass --set ppo.recurrent=true --set steps=12e6 --grid scheme=lifelong,hybrid --grid seed=0,1,2
figure-7-8m-lifelong: figure-7 --set env=smac-sim/8m --set scheme=lifelong --grid seed=0,1,2
figure-7-8m-episodic: figure-7 --set env=smac-sim/8m --set scheme=episodic --grid seed=0,1,2
# With the blocks above, these give `hybrid` without communication on every map and layout.
hybrid-local-maps: grid/pass --grid env=grid/pass-wide-corridor,grid/pass-small-room,grid/pass-double-room,grid/secret-room,grid/multi-room --grid seed=0,1,2,3,4,5,6
hybrid-local-maze: grid/maze --grid seed=3,4,5,6
hybrid-local-more-exchange: overcooked/more-exchange --grid seed=0,1,2
# The robust recipe.
hard-foraging: hard --task 'Foraging 2s-9x9-3p-2f-coop' --task 'Foraging 4s-11x11-3p-2f-coop'
hard-targets: hard --task 'RWARE tiny-4ag-hard' --task 'Simulated 3m'
hard-medium: hard --task 'RWARE medium-4ag-hard' --grid seed=0,1,2,3,4,5,6,7,8,9
hard-others: hard --task 'Foraging 2s-11x11-3p-2f-coop' --task 'Foraging 2s-12x12-2p-2f-coop' --task 'Foraging 7s-20x20-5p-3f-coop' --task 'Foraging 8s-25x25-8p-5f-coop' --task 'Foraging 7s-30x30-7p-4f-coop' --task 'RWARE tiny-2ag-hard' --task 'RWARE small-4ag-hard' --task 'RWARE large-4ag-hard' --grid seed=0
hard-plain: hard --set scheme=none --set ppo.kept_wins=0 --grid seed=0
hard-plain-more: hard --task 'Foraging 2s-9x9-3p-2f-coop' --task 'Foraging 4s-11x11-3p-2f-coop' --task 'RWARE tiny-4ag-hard' --task 'RWARE medium-4ag-hard' --task 'Simulated 3m' --set scheme=none --set ppo.kept_wins=0 --grid seed=1,2
hard-no-memory: hard --task 'Foraging 4s-11x11-3p-2f-coop' --set ppo.recurrent=false --set steps=4e6
hard-gru: hard --task 'Foraging 2s-9x9-3p-2f-coop' --set model.memory=gru --grid seed=0,1,2
memories: rware:rware-tiny-2ag-v2 --set ppo.share_weights=true --set ppo.recurrent=true --set steps=3e6 --grid model.memory=mingru,gru --grid seed=0,1,2
smax: results/smax.yaml
smax-mappo: results/smax.yaml --set ppo.critic=state --set steps=1e6 --grid seed=0
no-harm-small: rware:rware-small-4ag-v2 --set ppo.share_weights=true --set steps=3e6 --grid seed=0,1,2,3,4,5,6,7,8,9
scores-whole-recipe: scores --grid seed=0
sparse: results/sparse.yaml
# These tasks pay at every step, so they run the same with kept wins.
continuous: results/continuous.yaml --set ppo.kept_wins=0
# The recipe's bonus alone. The first tasks pay before a policy's entropy has fallen to the floor.
scores: scores --set ppo.kept_wins=0 --set ppo.entropy_floor=0
scores-no-bonus: scores --set ppo.kept_wins=0 --set ppo.entropy_floor=0 --set scheme=none --grid seed=0,1,2
harder: results/harder.yaml
sparse-8m: smac-sim/8m --set recipe=robust --set ppo.kept_wins=0 --set ppo.entropy_floor=0 --set steps=10e6
battles: results/battles.yaml
# Its bonus, with the paper's epochs and step size.
ablation-kitchens: results/ablation.yaml --set sharing=sum --set steps=2.5e6 --grid env=overcooked/narrow-counter,overcooked/more-exchange
ablation-2m_vs_1z: results/ablation.yaml --set env=smac-sim/2m_vs_1z --set steps=1e6
by-entry-kitchens: results/by-entry.yaml --set sharing=sum --grid env=overcooked/small-coor,overcooked/narrow-counter,overcooked/more-exchange
by-entry-2m_vs_1z: results/by-entry.yaml --set env=smac-sim/2m_vs_1z --set steps=1e6
by-entry-kitchens-hybrid: results/by-entry.yaml --set sharing=sum --grid env=overcooked/small-coor,overcooked/narrow-counter,overcooked/more-exchange --set scheme=hybrid --grid seed=0,1,2,3,4
by-entry-2m_vs_1z-hybrid: results/by-entry.yaml --set env=smac-sim/2m_vs_1z --set steps=1e6 --set scheme=hybrid --grid seed=0,1,2,3,4
# The other learners, and the published methods.
qmix: results/qmix.yaml
happo: results/happo.yaml
effect-eoi: results/effects/eoi.yaml
effect-laies: results/effects/laies.yaml
effect-cds: results/effects/cds.yaml
effect-maven: results/effects/maven.yaml
effect-simhash: results/effects/simhash.yaml
baselines-foraging: baselines --task 'Foraging 2s-9x9-3p-2f-coop' --set steps=307200
baselines-rware: baselines --task 'RWARE tiny-4ag-hard' --set steps=307200
baselines-3m: baselines --task 'Simulated 3m' --set steps=307200
baselines-on-policy: results/baselines-on-policy.yaml --task 'Foraging 2s-9x9-3p-2f-coop' --task 'RWARE tiny-4ag-hard' --task 'Simulated 3m'
