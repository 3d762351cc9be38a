env: Foraging-5x5-2p-1f-v3
env_config: {max_episode_steps: 20}
steps: 600
model: {hidden: 4}
ppo: {num_envs: 8, rollout_length: 25}
variants:
  Shared: {ppo.share_weights: true, ppo.critic: state, ppo.recurrent: true}
  HAPPO: {learner: happo, scheme: none}
  PQN: {learner: pqn, scheme: none, pqn.mixer: qmix, ppo.share_weights: true}
  QMIX: {learner: replay, replay.batch_episodes: 4}
  Mine: {learner: "mine.py:Belief", scheme: none, replay.mixer: vdn, replay.batch_episodes: 4}
