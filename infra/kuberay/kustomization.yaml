# Needs KubeRay 1.6 or later, a bucket, a PostgreSQL database, and the secrets that docs/operations.md describes.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: icds
resources: [ray-cluster.yaml, prefect.yaml, schedule.yaml, network-policy.yaml]

images: # where you pushed the two images
  - {name: icds-cpu, newName: icds, newTag: cpu}
  - {name: icds-cuda, newName: icds, newTag: cuda}

generatorOptions: {disableNameSuffixHash: true}
configMapGenerator:
  - name: icds
    literals:
      - ICDS_STORE=s3://icds/store
      - RESULTS=s3://icds/results
      - SUITE=quick
      - CRON=0 3 * * *
      - PREFECT_API_URL=http://prefect:4200/api
      # - AWS_ENDPOINT_URL=https://s3.example.org
