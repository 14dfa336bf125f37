groups:
  - name: streamclf-model
    rules:
      - alert: StreamclfTargetMissed
        # The two points allow for chance in a window that holds a few dozen audits.
        expr: |
          avg by (job) (streamclf_automatic_precision_ratio)
            < max by (job) (streamclf_target_precision_ratio) - 0.02
          and sum by (job) (streamclf_documents_total) >= 200
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Only about {{ $value | humanizePercentage }} of the answers that need no review are right.
          action: >-
            Label the answers that are marked for review, the audits first. The threshold and the
            checks of classes follow those labels.

      - alert: StreamclfClassUnderCheck
        expr: max by (job, class) (streamclf_class_under_check) == 1
        labels:
          severity: warning
        annotations:
          summary: Labels contradict the answers of {{ $labels.class }}, which now go to review.
          action: >-
            If the class has changed its meaning, keep labelling, or use `classes split` or
            `classes rename`. If the labels are wrong, take them back with `labels undo`.

      - alert: StreamclfEstimatedErrorRising
        expr: |
          job:streamclf_estimated_error:ratio
            > 1.5 * quantile_over_time(0.5, job:streamclf_estimated_error:ratio[1d]) + 0.05
          and sum by (job) (streamclf_documents_total) >= 200
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: About {{ $value | humanizePercentage }} of the answers are wrong, well above the last day's share.
          action: >-
            This needs no labels. See on the live page whether the input has changed, and label
            some recent documents, those marked for review first.

      - alert: StreamclfInputChanged
        # The metric already allows for chance, over a whole window of documents.
        expr: max by (job) (streamclf_excess_novel_ratio) > 0.08
        labels:
          severity: warning
        annotations:
          summary: At least {{ $value | humanizePercentage }} of the documents are unlike anything that the model was taught.
          action: >-
            Read some predictions with a high novelty. If they are a new subject or language, label
            them. If they are garbled, mend their producer or --text-field.

      - alert: StreamclfNewSubject
        expr: max by (job) (streamclf_new_subjects) > 0
        labels:
          severity: warning
        annotations:
          summary: "Documents that fit no class have gathered into groups: {{ $value }}."
          action: >-
            Open Groups on the review page, or run `streamclf discover --state DIR`. Name each new
            subject, as a new class or a known one.

      - alert: StreamclfClassSharesChanged
        # The share of the answers that has moved to other classes, against the day before.
        expr: |
          sum by (job) (clamp_min(
            job_class:streamclf_predicted_class:ratio
            - (avg_over_time(job_class:streamclf_predicted_class:ratio[1d] offset 1h)
              or 0 * job_class:streamclf_predicted_class:ratio), 0)
            and job_class:streamclf_predicted_class:ratio > 0.05) > 0.3
          and on (job) job:streamclf_estimated_error:ratio offset 2h
          and sum by (job) (increase(streamclf_documents_total[1d])) >= 1000
        for: 15m
        labels:
          severity: info
        annotations:
          summary: "{{ $value | humanizePercentage }} of the answers have moved to other classes."
          action: >-
            See on the live page which class has grown, and read some of its documents. A new
            subject is often answered as the nearest old one.

      - alert: StreamclfErrorRising
        # The two points and the 200 labels keep chance from firing it when errors are rare.
        expr: |
          job:streamclf_misclassified_per_scored:ratio_rate15m
            > 1.5 * job:streamclf_misclassified_per_scored:ratio_rate1d offset 15m + 0.02
          and sum by (job) (increase(streamclf_scored_total[15m])) >= 200
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: The error is {{ $value | humanizePercentage }}, well above that of the last day.
          action: >-
            See on the live page which classes are confused. If the labels are wrong, mend their
            source and roll back with `run --adopt-model`. If they are right, the model is learning
            the change.

      - alert: StreamclfDrift
        expr: sum by (job) (increase(streamclf_drifts_total[15m])) > 0
        labels:
          severity: info
        annotations:
          summary: The error rose by more than chance explains.
          action: >-
            The model adapts by itself. Check that the rolling error comes back down, and that the
            change in the labels was meant.

      - alert: StreamclfNoLabels
        expr: |
          sum by (job) (increase(streamclf_labelled_total[6h])
            + clamp_min(increase(streamclf_direct_labels_total[6h]) - increase(streamclf_automatic_labels_total[6h]), 0)) == 0
          and sum by (job) (increase(streamclf_documents_total[6h])) >= 100
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: Documents arrive but people's labels do not, so accuracy is not measured.
          action: >-
            Check what writes to the labels topic. If streamclf_waiting_labels grows, the labels
            carry ids that match no document, or come after the documents have expired.

      - alert: StreamclfOnlyMistakesLabelled
        expr: max by (job) (streamclf_only_mistakes_labelled) == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Labels seem to be sent for wrong answers alone, so the error reads far too high.
          action: >-
            Send the labels of right answers too, or run with --assume-correct-after, which takes
            silence as agreement.

      - alert: StreamclfIdsReused
        expr: |
          sum by (job) (increase(streamclf_reused_ids_total[1h])) >= 10
          and sum by (job) (increase(streamclf_reused_ids_total[1h]))
            > 0.01 * sum by (job) (increase(streamclf_documents_total[1h]))
        labels:
          severity: warning
        annotations:
          summary: Unrelated documents share ids, so labels may land on the wrong text.
          action: >-
            If several sources number their documents alike, repeat --id-field to make a key that
            tells them apart, in the documents and in the labels.

      - alert: StreamclfLabelsUnmatched
        expr: |
          sum by (job) (increase(streamclf_expired_labels_total[1h]))
            > 0.01 * sum by (job) (increase(streamclf_labelled_total[1h]) + increase(streamclf_automatic_labels_total[1h]))
        labels:
          severity: warning
        annotations:
          summary: Over 1% of the labels are dropped because no document has their id.
          action: >-
            Check that labels and documents carry the same ids. If labels come later than
            --retention after their documents, raise it.

      - alert: StreamclfWaitingDropped
        expr: sum by (job) (increase(streamclf_evictions_total[1h])) > 0
        labels:
          severity: warning
        annotations:
          summary: Documents or labels were dropped before their time, to stay under --max-waiting.
          action: >-
            Raise --max-waiting, and the disk with it. If labels never come that late, lower
            --retention instead.

  - name: streamclf-service
    rules:
      - alert: StreamclfDown
        expr: up{job=~"streamclf.*"} == 0 or absent(up{job=~"streamclf.*"})
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: Prometheus cannot reach the process.
          action: >-
            Read the last lines of its log and start it again; it resumes where it stopped. If it
            is running, check --metrics-host, which is loopback by default.

      - alert: StreamclfNotReady
        expr: max by (job) (streamclf_ready) == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: No replica is answering documents.
          action: >-
            /readyz gives the cause. After a lost broker it resumes by itself. If /healthz fails
            too, the loop is stuck, so restart it.

      - alert: StreamclfNoScorers
        # Only a learner has no count of reviews, and only a scorer has a model's age.
        expr: |
          count by (job) (streamclf_documents_total unless streamclf_reviews_total)
          unless sum by (job) (streamclf_ready and streamclf_model_age_seconds) > 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: A learner is running, but no scorer is answering documents.
          action: Start `streamclf score`. If it is running, its /readyz gives the cause.

      - alert: StreamclfNoLearner
        # A learner's pod that cannot be scheduled is no target, so StreamclfDown misses it.
        expr: |
          count by (job) (streamclf_model_age_seconds)
          unless sum by (job) (streamclf_ready and streamclf_last_checkpoint_timestamp_seconds) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Scorers are answering, but no learner is ready, so labels are not learned.
          action: Start `streamclf run --learn-only`. If it is running, its /readyz gives the cause.

      - alert: StreamclfModelBehind
        expr: |
          streamclf_model_age_seconds > 900
          and streamclf_model_version != on (job) group_left
            max by (job) (streamclf_model_version and streamclf_last_checkpoint_timestamp_seconds)
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: A scorer's model is {{ $value | humanizeDuration }} old, and the learner has a newer one.
          action: >-
            The scorer's log says why it refused the newer models. If they are in a newer format,
            upgrade it. It answers with its last good model meanwhile.

      - alert: StreamclfLagging
        # More than a minute's work is unread.
        expr: |
          job:streamclf_consumer_lag_records:sum > 100
          and job:streamclf_consumer_lag_records:sum
            > 60 * (job:streamclf_documents:rate5m + job:streamclf_labelled:rate5m)
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value | humanize }} records are unread."
          action: >-
            If the lag is falling, it is catching up. Otherwise give it more CPU, fewer learners or
            scoring replicas, before the topics' retention removes unread records.

      - alert: StreamclfInputBlocked
        expr: max by (job, topic) (streamclf_blocked_records) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value | humanize }} records of {{ $labels.topic }} lie behind an open transaction."
          action: >-
            Find the producer with `kafka-transactions.sh list` or `find-hanging`, and have it commit
            or abort. Nothing expires meanwhile.

      - alert: StreamclfGapAccepted
        # Not an increase: gaps are met at the start, before the first scrape.
        expr: max by (job) (streamclf_gaps_total) > 0
        labels:
          severity: warning
        annotations:
          summary: Input that Kafka no longer had was passed over, under --accept-gaps.
          action: >-
            The log names the offsets. Send those records again if you can, and restart without
            --accept-gaps, which also ends this alert.

      - alert: StreamclfRejections
        expr: |
          job_reason:streamclf_rejected:rate5m
            > on (job) group_left 0.01 * job:streamclf_documents:rate5m
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: More than 1% of the input is rejected as {{ $labels.reason }}.
          action: >-
            The rejected topic holds each record, with its cause and origin in the headers. Mend
            the producer or the field settings, then send those records again.

      - alert: StreamclfErasureLate
        expr: time() - min by (job) (streamclf_erasing_since_timestamp_seconds) > 3600
        labels:
          severity: warning
        annotations:
          summary: A document that was forgotten {{ $value | humanizeDuration }} ago is not yet erased.
          action: >-
            An erasure ends with a rebuild and the checkpoint after it. Read the log for one that
            failed, and end any program that is reading the state's database.

      - alert: StreamclfCheckpointStale
        expr: time() - max by (job) (streamclf_last_checkpoint_timestamp_seconds) > 900
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The state was last saved {{ $value | humanizeDuration }} ago.
          action: >-
            Check the log, and the free space of the state directory. Nothing is lost yet, but a
            restart has to read again all the input since that checkpoint.

      - alert: StreamclfTeacherFailing
        expr: min by (job) (streamclf_teacher_up) == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Requests to the teacher fail, so marked documents wait.
          action: >-
            The log and the live page give the cause. Check the teacher's server, key and model.
            The documents that wait are asked about once it answers again.
