# docs/deploying.md lists the values to set.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: endoeval
resources:
  - namespace.yaml
  - volume.yaml
  - front.yaml
  - workers.yaml
  - gateway.yaml
patches:
  - path: pod.yaml
    target:
      kind: Deployment
images:
  - name: endoeval
    newTag: cuda
secretGenerator:
  # database.env, which git ignores, has one line: ENDOEVAL_DATABASE=postgresql://…
  - name: database
    envs: [database.env]
