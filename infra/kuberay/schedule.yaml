# A driver must be on a node, so this joins as one that takes no work. If either part ends, both start again.
# Workers and GPUs are asked for by number, which is what makes the autoscaler add pods.
apiVersion: apps/v1
kind: Deployment
metadata: {name: schedule}
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector: {matchLabels: {app: schedule}}
  template:
    metadata: {labels: {app: schedule}}
    spec:
      automountServiceAccountToken: false
      containers:
        - name: schedule
          image: icds-cpu
          command:
            - bash
            - -c
            - >-
              ray start --block --address=icds-head-svc:6379 --num-cpus=0 --num-gpus=0 --object-store-memory=100000000 &
              icds serve "$SUITE" --cron "$CRON" --cluster icds-head-svc:6379 --out "$RESULTS"
              --workers 128 --gpus-per-worker 1 --wait 1200 &
              wait -n
          envFrom: [{configMapRef: {name: icds}}, {secretRef: {name: icds-secrets}}]
          env:
            - name: RAY_AUTH_TOKEN
              valueFrom: {secretKeyRef: {name: ray-token, key: auth_token}}
          resources: {requests: {cpu: "2", memory: 8Gi, ephemeral-storage: 50Gi}, limits: {memory: 8Gi}}
