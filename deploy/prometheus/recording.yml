# Each rule sums over the replicas of a deployment.
groups:
  - name: streamclf-recording
    rules:
      - record: job:streamclf_documents:rate5m
        expr: sum by (job) (rate(streamclf_documents_total[5m]))

      - record: job:streamclf_labelled:rate5m
        expr: sum by (job) (rate(streamclf_labelled_total[5m]) + rate(streamclf_automatic_labels_total[5m]))

      - record: job_reason:streamclf_rejected:rate5m
        expr: sum by (job, reason) (rate(streamclf_rejected_total[5m]))

      # With nothing scored, `> 0` leaves no sample in place of a NaN.
      - record: job:streamclf_misclassified_per_scored:ratio_rate15m
        expr: |
          sum by (job) (rate(streamclf_misclassified_total[15m]))
          / (sum by (job) (rate(streamclf_scored_total[15m])) > 0)

      - record: job:streamclf_misclassified_per_scored:ratio_rate1d
        expr: |
          sum by (job) (rate(streamclf_misclassified_total[1d]))
          / (sum by (job) (rate(streamclf_scored_total[1d])) > 0)

      - record: job:streamclf_estimated_error:ratio
        expr: avg by (job) (streamclf_estimated_error_ratio)

      - record: job_class:streamclf_predicted_class:ratio
        expr: |
          sum by (job, class) (streamclf_predicted_class_ratio)
          / on (job) group_left count by (job) (streamclf_estimated_error_ratio)

      - record: job_learner:streamclf_rolling_error:ratio
        expr: |
          sum by (job, learner) (streamclf_rolling_error_ratio * streamclf_rolling_samples)
          / sum by (job, learner) (streamclf_rolling_samples)

      - record: job:streamclf_consumer_lag_records:sum
        expr: sum by (job) (streamclf_consumer_lag_records)

      - record: job:streamclf_latency_seconds:p99_5m
        expr: |
          histogram_quantile(0.99, sum by (job, le) (rate(streamclf_latency_seconds_bucket[5m])))
