# One learner and its scorers. Set the image and the brokers, then:
#   kubectl apply --kustomize deploy/kubernetes
# Prometheus finds the pods with ../prometheus/kubernetes.yml. See docs/reference/scaling.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources: [learner.yaml, scorers.yaml]

images:
  - name: streamclf
    newName: registry.example.com/streamclf
    newTag: 0.3.0

# Both read the same settings, so that they agree on the topics and the fields.
configMapGenerator:
  - name: streamclf
    literals:
      - STREAMCLF_BROKERS=kafka:9092
      - STREAMCLF_NAME=streamclf
      # Of the topics that are created. So many scorers can share the documents.
      - STREAMCLF_PARTITIONS=6
