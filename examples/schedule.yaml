# etcd-stress replay examples/schedule.yaml
format: 1
start: {size: 3, leader: last}
steps:
  - {do: scale, size: 4}
  - {do: pause, member: follower, when: learner}
  - {do: heal, after_s: 2}
  - {do: kill, member: leader, when: settled}
