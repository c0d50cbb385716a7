# Needs snakemake-executor-plugin-slurm. Add slurm_account or slurm_partition under default-resources if your site does.
executor: slurm
jobs: 100
latency-wait: 60
rerun-incomplete: true
default-resources:
  mem_mb: 1500
  runtime: 30
# Without Slurm accounting, sacct never reports that a job has ended.
slurm-status-command: squeue
