# The loop of docs/start/nightly.md on serverless compute. It follows Databricks' documentation, and
# has not been deployed. In this folder:
#
#   databricks bundle deploy --var schema=main.shop --var volume=/Volumes/main/shop/hierspark
#
# The volume must hold taxonomy.csv, and the schema the tables `labelled` (id, text, label) and
# `incoming` (id, text). Run `retrain` once for the first model. `nightly` and `weekly_sample` are
# scheduled. When a sample's workbook is filled in, save it as labels/DATE.xlsx in the volume, run
# `audit` with that date, and add its rows to `labelled`.

bundle:
  name: hierspark

variables:
  schema:
    description: The catalog and schema of the input tables, and of the results.
  volume:
    description: A folder in a Unity Catalog volume.

artifacts:
  hierspark:
    type: whl
    path: .
    dynamic_version: true  # so that new code is deployed even if the version is unchanged
    # The jobs install every wheel in dist/, so those of earlier builds must go.
    build: rm -f dist/*.whl && python3 ../../scripts/package --wheel dist/hierspark.zip

resources:
  jobs:
    nightly:
      name: hierspark nightly predictions
      schedule:
        quartz_cron_expression: "0 30 2 * * ?"
        timezone_id: UTC
      <<: &job
        max_concurrent_runs: 1
        email_notifications:
          on_failure:
            - ${workspace.current_user.userName}
        environments:
          - environment_key: hierspark
            spec:
              environment_version: "4"
              dependencies:
                - ./dist/*.whl
      tasks:
        - task_key: predict
          <<: &task
            environment_key: hierspark
            # A failed gate fails the task, and would fail it again. Serverless compute retries
            # by itself unless its auto-optimization is off.
            max_retries: 0
            disable_auto_optimization: true
          python_wheel_task:
            <<: &wheel
              package_name: hierspark
              entry_point: hierspark
            parameters:
              - predict
              - --model=${var.volume}/model
              - --input=table:${var.schema}.incoming
              - --precision=0.95
              - --output=${var.volume}/predictions/{{job.start_time.iso_date}}
              - --output-tables=${var.schema}.tonight
              - --overwrite
        - task_key: monitor
          <<: *task
          python_wheel_task:
            <<: *wheel
            parameters:
              - monitor
              - --model=${var.volume}/model
              - --input=table:${var.schema}.incoming
              - --gate=estimated_risk<=2.5
              - --gate=novelty<=0.2
              - --history=table:${var.schema}.evaluation_history
              - --run-id={{job.start_time.iso_date}}
              - --output=${var.volume}/monitor/{{job.start_time.iso_date}}
              - --overwrite

    weekly_sample:
      name: hierspark weekly sample
      schedule:
        quartz_cron_expression: "0 30 4 ? * MON"
        timezone_id: UTC
      <<: *job
      tasks:
        - task_key: sample
          <<: *task
          python_wheel_task:
            <<: *wheel
            parameters:
              - sample
              - --model=${var.volume}/model
              - --input=table:${var.schema}.incoming
              - --budget=300
              - --output=${var.volume}/samples/{{job.start_time.iso_date}}

    audit:
      name: hierspark audit
      parameters:
        - name: date
          default: "2026-01-05"
      <<: *job
      tasks:
        - task_key: evaluate
          <<: *task
          python_wheel_task:
            <<: *wheel
            parameters:
              - evaluate
              - --sample=${var.volume}/samples/{{job.parameters.date}}
              - --input=${var.volume}/labels/{{job.parameters.date}}.xlsx
              - --gate=calibrated_risk<=2.5
              - --history=table:${var.schema}.evaluation_history
              - --run-id={{job.parameters.date}}
              - --output=${var.volume}/audits/{{job.parameters.date}}
              - --overwrite

    retrain:
      name: hierspark training
      <<: *job
      tasks:
        - task_key: train
          <<: *task
          python_wheel_task:
            <<: *wheel
            parameters:
              - train
              - --taxonomy=${var.volume}/taxonomy.csv
              - --input=table:${var.schema}.labelled
              - --text-col=text
              - --output=${var.volume}/model
              - --overwrite

targets:
  production:
    default: true
