apiVersion: ray.io/v1
kind: RayCluster
metadata: {name: icds}
spec:
  rayVersion: "2.61.0"
  authOptions: {mode: token, secretName: ray-token}
  enableInTreeAutoscaling: true
  autoscalerOptions: {version: v2}
  headGroupSpec:
    rayStartParams: {num-cpus: "0", num-gpus: "0", dashboard-host: 0.0.0.0}
    template:
      spec:
        restartPolicy: Never # the autoscaler replaces a pod that ends
        containers:
          - name: ray-head
            image: icds-cpu
            envFrom: [{configMapRef: {name: icds}}, {secretRef: {name: icds-secrets}}]
            resources:
              requests: {cpu: "2", memory: 8Gi}
              limits: {cpu: "2", memory: 8Gi}
  workerGroupSpecs:
    - groupName: cpu
      minReplicas: 1
      maxReplicas: 16
      rayStartParams: {object-store-memory: "500000000"}
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: ray-worker
              image: icds-cpu
              envFrom: [{configMapRef: {name: icds}}, {secretRef: {name: icds-secrets}}]
              resources:
                requests: {cpu: "8", memory: 24Gi, ephemeral-storage: 50Gi}
                limits: {cpu: "8", memory: 24Gi}
    - groupName: gpu
      minReplicas: 0
      maxReplicas: 2
      rayStartParams: {object-store-memory: "500000000"}
      template:
        spec:
          restartPolicy: Never
          tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
          containers:
            - name: ray-worker
              image: icds-cuda
              envFrom: [{configMapRef: {name: icds}}, {secretRef: {name: icds-secrets}}]
              resources:
                requests: {cpu: "8", memory: 32Gi, ephemeral-storage: 50Gi, nvidia.com/gpu: "1"}
                limits: {cpu: "8", memory: 32Gi, nvidia.com/gpu: "1"}
