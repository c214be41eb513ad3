# The flows as deployments for a Prefect work pool, where `icds serve` is not wanted. On a node of the Ray cluster:
#   prefect work-pool create icds --type process
#   prefect deploy --prefect-file infra/prefect.yaml --all
#   prefect worker start --pool icds
# The flows themselves see to it that runs on one output take turns.
name: icds
pull:
  - prefect.deployments.steps.set_working_directory: {directory: /tmp}

definitions:
  where: &where {cluster: auto, store: "s3://icds/store", wait: 600}

deployments:
  - name: nightly
    entrypoint: flows.evaluate.evaluate_suite
    work_pool: {name: icds}
    schedules: [{cron: "0 3 * * *", timezone: UTC}]
    parameters: {suite: quick, out: "s3://icds/results", where: *where}

  - name: weekly
    entrypoint: flows.corpus.count_corpus
    work_pool: {name: icds}
    schedules: [{cron: "0 1 * * 0", timezone: UTC}]
    parameters:
      settings: {sources: ["s3://icds/wikipedia"], language: en, parser: {name: spacy}}
      out: "s3://icds/corpus"
      where: *where
