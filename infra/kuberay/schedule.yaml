# A driver must be on a node, so this joins as one that takes no work.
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
            - sh
            - -c
            - >-
              ray start --address=icds-head-svc:6379 --num-cpus=0 --num-gpus=0 --object-store-memory=100000000 &&
              exec icds serve "$SUITE" --cron "$CRON" --cluster icds-head-svc:6379 --out "$RESULTS"
              --gpus-per-worker 1 --wait 1200
          envFrom: [{configMapRef: {name: icds}}, {secretRef: {name: icds-secrets}}]
          env:
            - name: RAY_AUTH_TOKEN
              valueFrom: {secretKeyRef: {name: ray-token, key: auth_token}}
          # Its node ends when the head is replaced, and must then join again.
          livenessProbe:
            exec: {command: [python, -c, "from ray._private.services import find_node_ids; assert find_node_ids()"]}
            initialDelaySeconds: 120
            periodSeconds: 60
            timeoutSeconds: 30
          resources: {requests: {cpu: "2", memory: 8Gi, ephemeral-storage: 50Gi}, limits: {memory: 8Gi}}
