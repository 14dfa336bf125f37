# For `promtool test rules`. In each case the job `streamclf` is in trouble and `streamclf-quiet`
# comes close without being so. Only the first may fire.
rule_files:
  - ../../deploy/prometheus/recording.yml
  - ../../deploy/prometheus/alerts.yml

tests:
  - name: StreamclfErrorRising
    interval: 1m
    input_series:
      - { series: 'streamclf_scored_total{job="streamclf"}', values: 0+100x150 }
      - { series: 'streamclf_misclassified_total{job="streamclf"}', values: 0+5x120 620+20x29 }
      - { series: 'streamclf_scored_total{job="streamclf-quiet"}', values: 0+100x150 }
      - { series: 'streamclf_misclassified_total{job="streamclf-quiet"}', values: 0+5x120 607+7x29 }
      - { series: 'streamclf_scored_total{job="streamclf-few-labels"}', values: 0+2x150 }
      - { series: 'streamclf_misclassified_total{job="streamclf-few-labels"}', values: 0x120 1+1x29 }
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="StreamclfErrorRising", alertstate="firing"})
        eval_time: 145m
        exp_samples: &firing [{ labels: '{job="streamclf"}', value: 1 }]

  - name: StreamclfTargetMissed
    interval: 1m
    input_series:
      - { series: 'streamclf_automatic_precision_ratio{job="streamclf"}', values: 0.96x10 0.9x20 }
      - { series: 'streamclf_target_precision_ratio{job="streamclf"}', values: 0.95x31 }
      - { series: 'streamclf_documents_total{job="streamclf"}', values: 0+100x31 }
      - { series: 'streamclf_automatic_precision_ratio{job="streamclf-quiet"}', values: 0.96x10 0.94x20 }
      - { series: 'streamclf_target_precision_ratio{job="streamclf-quiet"}', values: 0.95x31 }
      - { series: 'streamclf_documents_total{job="streamclf-quiet"}', values: 0+100x31 }
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="StreamclfTargetMissed", alertstate="firing"})
        eval_time: 25m
        exp_samples: *firing

  - name: StreamclfClassUnderCheck
    interval: 1m
    input_series:
      - { series: 'streamclf_class_under_check{job="streamclf", class="billing"}', values: _x5 1x10 }
      - { series: 'streamclf_class_under_check{job="streamclf-quiet", class="billing"}', values: 1x2 stale }
    promql_expr_test:
      - expr: count by (job, class) (ALERTS{alertname="StreamclfClassUnderCheck", alertstate="firing"})
        eval_time: 8m
        exp_samples: [{ labels: '{job="streamclf", class="billing"}', value: 1 }]

  - name: StreamclfErasureLate
    interval: 1m
    input_series:
      - { series: 'streamclf_erasing_since_timestamp_seconds{job="streamclf"}', values: 60x90 }
      - { series: 'streamclf_erasing_since_timestamp_seconds{job="streamclf-quiet"}', values: 60x40 3000x50 }
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="StreamclfErasureLate", alertstate="firing"})
        eval_time: 70m
        exp_samples: *firing

  - name: StreamclfEstimatedErrorRising
    interval: 1m
    input_series:
      - { series: 'streamclf_estimated_error_ratio{job="streamclf"}', values: 0.07x60 0.25x20 }
      - { series: 'streamclf_documents_total{job="streamclf"}', values: 0+100x81 }
      - { series: 'streamclf_estimated_error_ratio{job="streamclf-quiet"}', values: 0.07x60 0.14x20 }
      - { series: 'streamclf_documents_total{job="streamclf-quiet"}', values: 0+100x81 }
      - { series: 'streamclf_estimated_error_ratio{job="streamclf-new"}', values: 0.01x60 0.4x20 }
      - { series: 'streamclf_documents_total{job="streamclf-new"}', values: 1x60 2x20 }
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="StreamclfEstimatedErrorRising", alertstate="firing"})
        eval_time: 70m
        exp_samples: *firing

  - name: StreamclfNewSubject
    interval: 1m
    input_series:
      - { series: 'streamclf_new_subjects{job="streamclf"}', values: 0 0 2 }
      - { series: 'streamclf_new_subjects{job="streamclf-quiet"}', values: 1 0 0 }
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="StreamclfNewSubject", alertstate="firing"})
        eval_time: 2m
        exp_samples: *firing

  - name: StreamclfInputChanged
    interval: 1m
    input_series:
      - { series: 'streamclf_excess_novel_ratio{job="streamclf"}', values: 0x5 0.2x5 }
      - { series: 'streamclf_excess_novel_ratio{job="streamclf-quiet"}', values: 0x5 0.04x5 }
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="StreamclfInputChanged", alertstate="firing"})
        eval_time: 8m
        exp_samples: *firing

  - name: StreamclfClassSharesChanged
    interval: 1m
    input_series:
      - { series: 'streamclf_predicted_class_ratio{job="streamclf", class="a"}', values: 1x150 0.6x30 }
      - { series: 'streamclf_predicted_class_ratio{job="streamclf", class="b"}', values: _x151 0.4x30 }
      - { series: 'streamclf_estimated_error_ratio{job="streamclf"}', values: 0.1x181 }
      - { series: 'streamclf_documents_total{job="streamclf"}', values: 0+100x181 }
      - { series: 'streamclf_predicted_class_ratio{job="streamclf-quiet", class="a"}', values: 0.9x150 0.7x30 }
      - { series: 'streamclf_predicted_class_ratio{job="streamclf-quiet", class="b"}', values: 0.1x150 0.3x30 }
      - { series: 'streamclf_estimated_error_ratio{job="streamclf-quiet"}', values: 0.1x181 }
      - { series: 'streamclf_documents_total{job="streamclf-quiet"}', values: 0+100x181 }
    promql_expr_test:
      - expr: ALERTS{alertname="StreamclfClassSharesChanged"}
        eval_time: 30m
        exp_samples: []
      - expr: count by (job) (ALERTS{alertname="StreamclfClassSharesChanged", alertstate="firing"})
        eval_time: 175m
        exp_samples: *firing

  - name: StreamclfDrift
    interval: 1m
    input_series:
      - { series: 'streamclf_drifts_total{job="streamclf"}', values: 0x20 1x30 }
      # Restarted with a drift from long ago in its saved counts.
      - { series: 'streamclf_drifts_total{job="streamclf-quiet"}', values: 3x15 stale _x3 3x30 }
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="StreamclfDrift", alertstate="firing"})
        eval_time: 22m
        exp_samples: *firing
      - expr: ALERTS{alertname="StreamclfDrift"}
        eval_time: 40m
        exp_samples: []

  - name: StreamclfNoLabels
    interval: 1m
    input_series:
      - { series: 'streamclf_documents_total{job="streamclf"}', values: 0+10x90 }
      - { series: 'streamclf_labelled_total{job="streamclf"}', values: 7x90 }
      - { series: 'streamclf_automatic_labels_total{job="streamclf"}', values: 0+9x90 }
      - { series: 'streamclf_direct_labels_total{job="streamclf"}', values: 0+2x90 }
      - { series: 'streamclf_documents_total{job="streamclf-quiet"}', values: 0+10x90 }
      - { series: 'streamclf_labelled_total{job="streamclf-quiet"}', values: 7x40 8x49 }
      - { series: 'streamclf_automatic_labels_total{job="streamclf-quiet"}', values: 0x90 }
      - { series: 'streamclf_direct_labels_total{job="streamclf-quiet"}', values: 0x90 }
      - { series: 'streamclf_documents_total{job="streamclf-idle"}', values: 500x90 }
      - { series: 'streamclf_labelled_total{job="streamclf-idle"}', values: 7x90 }
      - { series: 'streamclf_automatic_labels_total{job="streamclf-idle"}', values: 0x90 }
      - { series: 'streamclf_direct_labels_total{job="streamclf-idle"}', values: 0x90 }
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="StreamclfNoLabels", alertstate="firing"})
        eval_time: 85m
        exp_samples: *firing

  - name: StreamclfDown
    interval: 1m
    input_series:
      - { series: 'up{job="streamclf"}', values: 1 0x9 }
      - { series: 'up{job="streamclf-quiet"}', values: 1x3 0 0 1x4 }
      - { series: 'up{job="another-program"}', values: 0x10 }
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="StreamclfDown", alertstate="firing"})
        eval_time: 5m
        exp_samples: *firing

  - name: StreamclfDown, with no target at all
    interval: 1m
    promql_expr_test:
      - expr: count(ALERTS{alertname="StreamclfDown", alertstate="firing"})
        eval_time: 5m
        exp_samples: [{ labels: "{}", value: 1 }]

  - name: StreamclfNotReady
    interval: 1m
    input_series:
      - { series: 'streamclf_ready{job="streamclf"}', values: 1 0x9 }
      - { series: 'streamclf_ready{job="streamclf-quiet", instance="active"}', values: 1x10 }
      - { series: 'streamclf_ready{job="streamclf-quiet", instance="standby"}', values: 0x10 }
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="StreamclfNotReady", alertstate="firing"})
        eval_time: 8m
        exp_samples: *firing

  - name: StreamclfNoScorers
    interval: 1m
    input_series:
      - { series: 'streamclf_documents_total{job="streamclf", instance="learner"}', values: 0x10 }
      - { series: 'streamclf_ready{job="streamclf", instance="learner"}', values: 1x10 }
      - { series: 'streamclf_documents_total{job="streamclf-quiet", instance="learner"}', values: 0x10 }
      - { series: 'streamclf_ready{job="streamclf-quiet", instance="scorer"}', values: 1x10 }
      - { series: 'streamclf_model_age_seconds{job="streamclf-quiet", instance="scorer"}', values: 5x10 }
      - { series: 'streamclf_documents_total{job="streamclf-plain"}', values: 0x10 }
      - { series: 'streamclf_reviews_total{job="streamclf-plain"}', values: 0x10 }
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="StreamclfNoScorers", alertstate="firing"})
        eval_time: 8m
        exp_samples: *firing

  - name: StreamclfNoLearner
    interval: 1m
    input_series:
      - { series: 'streamclf_ready{job="streamclf", instance="scorer"}', values: 1x20 }
      - { series: 'streamclf_model_age_seconds{job="streamclf", instance="scorer"}', values: 5x20 }
      - { series: 'streamclf_model_age_seconds{job="streamclf-quiet", instance="scorer"}', values: 5x20 }
      - { series: 'streamclf_ready{job="streamclf-quiet", instance="learner"}', values: 1x20 }
      - { series: 'streamclf_last_checkpoint_timestamp_seconds{job="streamclf-quiet", instance="learner"}', values: 0+60x20 }
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="StreamclfNoLearner", alertstate="firing"})
        eval_time: 18m
        exp_samples: *firing

  - name: StreamclfModelBehind
    interval: 1m
    input_series:
      - { series: 'streamclf_last_checkpoint_timestamp_seconds{job="streamclf", instance="learner"}', values: 0+60x30 }
      - { series: 'streamclf_model_version{job="streamclf", instance="learner"}', values: 100+1x30 }
      - { series: 'streamclf_model_version{job="streamclf", instance="scorer"}', values: 100x30 }
      - { series: 'streamclf_model_age_seconds{job="streamclf", instance="scorer"}', values: 0+60x30 }
      # As old, but only because no label has come.
      - { series: 'streamclf_last_checkpoint_timestamp_seconds{job="streamclf-quiet", instance="learner"}', values: 0+60x30 }
      - { series: 'streamclf_model_version{job="streamclf-quiet", instance="learner"}', values: 100x30 }
      - { series: 'streamclf_model_version{job="streamclf-quiet", instance="scorer"}', values: 100x30 }
      - { series: 'streamclf_model_age_seconds{job="streamclf-quiet", instance="scorer"}', values: 0+60x30 }
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="StreamclfModelBehind", alertstate="firing"})
        eval_time: 25m
        exp_samples: *firing

  - name: StreamclfLagging
    interval: 1m
    input_series:
      - { series: 'streamclf_consumer_lag_records{job="streamclf"}', values: 5000x20 }
      - { series: 'streamclf_documents_total{job="streamclf"}', values: 0+1000x20 }
      - { series: 'streamclf_labelled_total{job="streamclf"}', values: 0x20 }
      - { series: 'streamclf_automatic_labels_total{job="streamclf"}', values: 0x90 }
      # The same lag, but two scorers make it less than a minute's work.
      - { series: 'streamclf_consumer_lag_records{job="streamclf-quiet"}', values: 5000x20 }
      - { series: 'streamclf_documents_total{job="streamclf-quiet", instance="a"}', values: 0+3000x20 }
      - { series: 'streamclf_documents_total{job="streamclf-quiet", instance="b"}', values: 0+3000x20 }
      - { series: 'streamclf_labelled_total{job="streamclf-quiet", instance="c"}', values: 0x20 }
      - { series: 'streamclf_automatic_labels_total{job="streamclf-quiet", instance="c"}', values: 0x90 }
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="StreamclfLagging", alertstate="firing"})
        eval_time: 20m
        exp_samples: *firing

  - name: StreamclfRejections
    interval: 1m
    input_series:
      - { series: 'streamclf_documents_total{job="streamclf"}', values: 0+1000x20 }
      - { series: 'streamclf_rejected_total{job="streamclf", reason="no_text"}', values: 0+50x20 }
      - { series: 'streamclf_rejected_total{job="streamclf", reason="not_json"}', values: 0x20 }
      - { series: 'streamclf_documents_total{job="streamclf-quiet"}', values: 0+1000x20 }
      - { series: 'streamclf_rejected_total{job="streamclf-quiet", reason="no_text"}', values: 0+5x20 }
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="StreamclfRejections", alertstate="firing"})
        eval_time: 20m
        exp_samples: *firing

  - name: StreamclfCheckpointStale
    interval: 1m
    input_series:
      - { series: 'streamclf_last_checkpoint_timestamp_seconds{job="streamclf"}', values: 60x30 }
      - { series: 'streamclf_last_checkpoint_timestamp_seconds{job="streamclf-quiet"}', values: 0+60x30 }
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="StreamclfCheckpointStale", alertstate="firing"})
        eval_time: 25m
        exp_samples: *firing

  - name: StreamclfOnlyMistakesLabelled
    interval: 1m
    input_series:
      - { series: 'streamclf_only_mistakes_labelled{job="streamclf"}', values: 0 1x25 }
      - { series: 'streamclf_only_mistakes_labelled{job="streamclf-quiet"}', values: 0x10 1x5 0x10 }
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="StreamclfOnlyMistakesLabelled", alertstate="firing"})
        eval_time: 20m
        exp_samples: *firing

  - name: StreamclfIdsReused
    interval: 1m
    input_series:
      - { series: 'streamclf_reused_ids_total{job="streamclf"}', values: 0+5x20 }
      - { series: 'streamclf_documents_total{job="streamclf"}', values: 0+10x20 }
      - { series: 'streamclf_reused_ids_total{job="streamclf-quiet"}', values: 0+5x20 }
      - { series: 'streamclf_documents_total{job="streamclf-quiet"}', values: 0+1000x20 }
      - { series: 'streamclf_reused_ids_total{job="streamclf-small"}', values: 0x10 2x10 }
      - { series: 'streamclf_documents_total{job="streamclf-small"}', values: 0+1x20 }
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="StreamclfIdsReused", alertstate="firing"})
        eval_time: 20m
        exp_samples: *firing

  - name: StreamclfLabelsUnmatched
    interval: 1m
    input_series:
      - { series: 'streamclf_expired_labels_total{job="streamclf"}', values: 0+5x20 }
      - { series: 'streamclf_labelled_total{job="streamclf"}', values: 0x20 }
      - { series: 'streamclf_automatic_labels_total{job="streamclf"}', values: 0x90 }
      - { series: 'streamclf_expired_labels_total{job="streamclf-quiet"}', values: 0+5x20 }
      - { series: 'streamclf_labelled_total{job="streamclf-quiet"}', values: 0+1000x20 }
      - { series: 'streamclf_automatic_labels_total{job="streamclf-quiet"}', values: 0x90 }
      - { series: 'streamclf_expired_labels_total{job="streamclf-idle"}', values: 9x20 }
      - { series: 'streamclf_labelled_total{job="streamclf-idle"}', values: 0x20 }
      - { series: 'streamclf_automatic_labels_total{job="streamclf-idle"}', values: 0x90 }
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="StreamclfLabelsUnmatched", alertstate="firing"})
        eval_time: 20m
        exp_samples: *firing

  - name: StreamclfWaitingDropped
    interval: 1m
    input_series:
      - { series: 'streamclf_evictions_total{job="streamclf"}', values: 0x10 3x10 }
      - { series: 'streamclf_evictions_total{job="streamclf-quiet"}', values: 3x20 }
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="StreamclfWaitingDropped", alertstate="firing"})
        eval_time: 20m
        exp_samples: *firing

  - name: StreamclfInputBlocked
    interval: 1m
    input_series:
      - { series: 'streamclf_blocked_records{job="streamclf", topic="documents"}', values: 0 3000x10 }
      - { series: 'streamclf_blocked_records{job="streamclf-quiet", topic="documents"}', values: 0x6 50x2 0x2 }
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="StreamclfInputBlocked", alertstate="firing"})
        eval_time: 8m
        exp_samples: *firing

  - name: StreamclfGapAccepted
    interval: 1m
    input_series:
      - { series: 'streamclf_gaps_total{job="streamclf"}', values: 1x5 }
      - { series: 'streamclf_gaps_total{job="streamclf-quiet"}', values: 0x5 }
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="StreamclfGapAccepted", alertstate="firing"})
        eval_time: 3m
        exp_samples: *firing

  - name: StreamclfTeacherFailing
    interval: 1m
    input_series:
      - { series: 'streamclf_teacher_up{job="streamclf"}', values: 1 0x8 }
      - { series: 'streamclf_teacher_up{job="streamclf-quiet"}', values: 1 0 0 1 1 0 0 0 0 1 }
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="StreamclfTeacherFailing", alertstate="firing"})
        eval_time: 8m
        exp_samples: *firing
