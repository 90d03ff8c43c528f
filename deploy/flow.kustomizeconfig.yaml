# With this, Kustomize's namespace also reaches the agents' ServiceAccount in the FlowSchema.
namespace:
  - {kind: FlowSchema, path: spec/rules/subjects/serviceAccount/namespace, create: true}
