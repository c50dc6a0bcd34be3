apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: admissionchecks.kueue.x-k8s.io
spec:
  group: kueue.x-k8s.io
  names:
    kind: AdmissionCheck
    listKind: AdmissionCheckList
    plural: admissionchecks
    shortNames:
    - ac
    singular: admissioncheck
  scope: Cluster
  versions:
  - name: v1beta2
    schema:
      openAPIV3Schema:
        description: A test that a Workload must pass after it reserves quota and before it starts.
        properties:
          apiVersion:
            description: The API group and version.
            type: string
          kind:
            description: The kind of object.
            type: string
          metadata:
            type: object
          spec:
            description: Who runs the check, and with which settings.
            properties:
              controllerName:
                description: The controller that answers the check. Cannot be changed.
                maxLength: 253
                minLength: 1
                type: string
                x-kubernetes-validations:
                - message: field is immutable
                  rule: oldSelf == self
              parameters:
                description: An object that holds the controller's settings.
                properties:
                  apiGroup:
                    description: The API group of the object.
                    maxLength: 253
                    minLength: 1
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                  kind:
                    description: The kind of the object.
                    maxLength: 63
                    minLength: 1
                    pattern: ^(?i)[a-z]([-a-z0-9]*[a-z0-9])?$
                    type: string
                  name:
                    description: The name of the object.
                    maxLength: 63
                    minLength: 1
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    type: string
                required:
                - apiGroup
                - kind
                - name
                type: object
            required:
            - controllerName
            type: object
          status:
            description: Whether the check can be used.
            properties:
              conditions:
                description: Active is true when the controller is ready to answer.
                items:
                  description: One observation about an object.
                  properties:
                    lastTransitionTime:
                      description: When the status last changed.
                      format: date-time
                      type: string
                    message:
                      description: The cause, for people to read.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: The object's generation when this was observed.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: The cause, as one word for programs to read.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: Whether it holds.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: What is observed.
                      maxLength: 316
                      pattern: >-
                        ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                maxItems: 16
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusterqueues.kueue.x-k8s.io
spec:
  group: kueue.x-k8s.io
  names:
    kind: ClusterQueue
    listKind: ClusterQueueList
    plural: clusterqueues
    shortNames:
    - cq
    singular: clusterqueue
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.cohortName
      name: Cohort
      type: string
    - jsonPath: .spec.queueingStrategy
      name: Strategy
      priority: 1
      type: string
    - jsonPath: .status.pendingWorkloads
      name: Pending Workloads
      type: integer
    - jsonPath: .status.admittedWorkloads
      name: Admitted Workloads
      priority: 1
      type: integer
    name: v1beta2
    schema:
      openAPIV3Schema:
        description: A pool of quota, with the rules for who gets it and in what order.
        properties:
          apiVersion:
            description: The API group and version.
            type: string
          kind:
            description: The kind of object.
            type: string
          metadata:
            type: object
          spec:
            description: The quota and its rules.
            properties:
              admissionChecksStrategy:
                description: The checks that a Workload must pass.
                properties:
                  admissionChecks:
                    description: Each check, with the flavors that it applies to.
                    items:
                      description: One check and where it applies.
                      properties:
                        name:
                          description: The AdmissionCheck.
                          maxLength: 316
                          minLength: 1
                          type: string
                        onFlavors:
                          description: The flavors that need the check. Empty means all of them.
                          items:
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            type: string
                          maxItems: 64
                          type: array
                          x-kubernetes-list-type: set
                      required:
                      - name
                      type: object
                    maxItems: 64
                    minItems: 1
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                required:
                - admissionChecks
                type: object
              admissionScope:
                description: How Workloads from different LocalQueues are ordered.
                properties:
                  admissionMode:
                    description: UsageBasedAdmissionFairSharing favours the LocalQueues that have used least.
                    enum:
                    - UsageBasedAdmissionFairSharing
                    - NoAdmissionFairSharing
                    type: string
                required:
                - admissionMode
                type: object
              cohortName:
                description: The cohort within which unused quota is lent and borrowed.
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                type: string
              concurrentAdmissionPolicy:
                description: Lets a Workload try several flavors at once.
                properties:
                  migration:
                    description: Whether a running Workload moves to a better flavor.
                    properties:
                      constraints:
                        description: Limits on the move.
                        properties:
                          lastAcceptableFlavorName:
                            description: The last flavor in the list that is worth moving to.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            type: string
                        type: object
                      mode:
                        description: >-
                          TryPreferredFlavors moves to an earlier flavor when it has room;
                          RetainFirstAdmission never moves.
                        enum:
                        - TryPreferredFlavors
                        - RetainFirstAdmission
                        maxLength: 253
                        type: string
                    required:
                    - mode
                    type: object
                required:
                - migration
                type: object
              fairSharing:
                description: The queue's claim on the cohort's spare quota.
                properties:
                  weight:
                    anyOf:
                    - type: integer
                    - type: string
                    default: 1
                    description: A larger weight earns a larger share.
                    pattern: >-
                      ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                    x-kubernetes-int-or-string: true
                type: object
              flavorFungibility:
                default: {}
                description: When to stop looking at further flavors.
                properties:
                  preference:
                    description: Which to favour when every flavor needs one or the other.
                    enum:
                    - BorrowingOverPreemption
                    - PreemptionOverBorrowing
                    type: string
                  whenCanBorrow:
                    default: MayStopSearch
                    description: What to do when a flavor fits by borrowing.
                    enum:
                    - MayStopSearch
                    - TryNextFlavor
                    type: string
                  whenCanPreempt:
                    default: TryNextFlavor
                    description: What to do when a flavor fits by preempting.
                    enum:
                    - MayStopSearch
                    - TryNextFlavor
                    type: string
                type: object
                x-kubernetes-validations:
                - message: >-
                    preference can only be set when both whenCanBorrow and whenCanPreempt are
                    TryNextFlavor
                  rule: "!has(self.preference) || [self.whenCanBorrow, self.whenCanPreempt] == ['TryNextFlavor', 'TryNextFlavor']"
              namespaceSelector:
                description: The namespaces that may use the queue. Empty selects all; absent selects none.
                properties:
                  matchExpressions:
                    description: Further requirements.
                    items:
                      description: A requirement on one label.
                      properties:
                        key:
                          description: The label.
                          type: string
                        operator:
                          description: In, NotIn, Exists or DoesNotExist.
                          type: string
                        values:
                          description: At least one value for In and NotIn; none for the other operators.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: Labels that must have exactly these values.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              preemption:
                default: {}
                description: Which Workloads may be evicted to make room.
                properties:
                  borrowWithinCohort:
                    default: {}
                    description: Whether a Workload that must borrow may evict in other queues.
                    properties:
                      maxPriorityThreshold:
                        description: The highest priority that may be evicted this way.
                        format: int32
                        type: integer
                      policy:
                        default: Never
                        description: Which Workloads of other queues may be evicted.
                        enum:
                        - Never
                        - LowerPriority
                        type: string
                    type: object
                  reclaimWithinCohort:
                    default: Never
                    description: Which Workloads of borrowing queues may be evicted to take back nominal quota.
                    enum:
                    - Never
                    - LowerPriority
                    - Any
                    type: string
                  withinClusterQueue:
                    default: Never
                    description: Which Workloads of this queue may be evicted.
                    enum:
                    - Never
                    - LowerPriority
                    - LowerOrNewerEqualPriority
                    type: string
                type: object
                x-kubernetes-validations:
                - message: reclaimWithinCohort=Never and borrowWithinCohort.Policy!=Never
                  rule: >-
                    self.reclaimWithinCohort != 'Never' || !has(self.borrowWithinCohort) ||
                    self.borrowWithinCohort.policy == 'Never'
              queueingStrategy:
                default: BestEffortFIFO
                description: >-
                  StrictFIFO lets a Workload that does not fit block those behind it;
                  BestEffortFIFO does not.
                enum:
                - StrictFIFO
                - BestEffortFIFO
                type: string
              resourceGroups:
                description: The quota, grouped by resources that share a flavor.
                items:
                  description: Resources that a pod set takes from one and the same flavor.
                  properties:
                    coveredResources:
                      description: The resources, such as cpu and memory.
                      items:
                        type: string
                      maxItems: 64
                      minItems: 1
                      type: array
                      x-kubernetes-list-type: atomic
                    flavors:
                      description: The flavors, in the order in which they are tried.
                      items:
                        description: The quota in one flavor.
                        properties:
                          name:
                            description: The ResourceFlavor.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            type: string
                          resources:
                            description: One quota for each covered resource.
                            items:
                              description: The quota for one resource.
                              properties:
                                borrowingLimit:
                                  anyOf:
                                  - type: integer
                                  - type: string
                                  description: The most that may be borrowed from the cohort. Absent means no limit.
                                  pattern: >-
                                    ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                  x-kubernetes-int-or-string: true
                                lendingLimit:
                                  anyOf:
                                  - type: integer
                                  - type: string
                                  description: The most that may be lent to the cohort. Absent means all of it.
                                  pattern: >-
                                    ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                  x-kubernetes-int-or-string: true
                                name:
                                  description: The resource.
                                  type: string
                                nominalQuota:
                                  anyOf:
                                  - type: integer
                                  - type: string
                                  description: The amount that is available without borrowing.
                                  pattern: >-
                                    ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                  x-kubernetes-int-or-string: true
                              required:
                              - name
                              - nominalQuota
                              type: object
                            maxItems: 64
                            minItems: 1
                            type: array
                            x-kubernetes-list-map-keys:
                            - name
                            x-kubernetes-list-type: map
                        required:
                        - name
                        - resources
                        type: object
                      maxItems: 64
                      minItems: 1
                      type: array
                      x-kubernetes-list-map-keys:
                      - name
                      x-kubernetes-list-type: map
                  required:
                  - coveredResources
                  - flavors
                  type: object
                  x-kubernetes-validations:
                  - message: flavors must have the same number of resources as the coveredResources
                    rule: >-
                      self.flavors.all(flavor, flavor.resources.size() ==
                      self.coveredResources.size())
                maxItems: 16
                type: array
                x-kubernetes-list-type: atomic
              stopPolicy:
                default: None
                description: Hold admits nothing new; HoldAndDrain also evicts what is admitted.
                enum:
                - None
                - Hold
                - HoldAndDrain
                type: string
            type: object
            x-kubernetes-validations:
            - message: borrowingLimit must be nil when cohort is empty
              rule: >-
                has(self.cohortName) || !has(self.resourceGroups) ||
                !self.resourceGroups.exists(group, group.flavors.exists(flavor, flavor.resources.exists(quota,
                has(quota.borrowingLimit))))
          status:
            description: The queue's health and load.
            properties:
              admittedWorkloads:
                description: The number of admitted Workloads that have not finished.
                format: int32
                type: integer
              conditions:
                description: Active is true when the queue can admit Workloads.
                items:
                  description: One observation about an object.
                  properties:
                    lastTransitionTime:
                      description: When the status last changed.
                      format: date-time
                      type: string
                    message:
                      description: The cause, for people to read.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: The object's generation when this was observed.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: The cause, as one word for programs to read.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: Whether it holds.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: What is observed.
                      maxLength: 316
                      pattern: >-
                        ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                maxItems: 16
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              fairSharing:
                description: The queue's share of the cohort.
                properties:
                  weightedShare:
                    description: The use of the scarcest borrowed resource, divided by the weight.
                    format: int64
                    type: integer
                required:
                - weightedShare
                type: object
              flavorsReservation:
                description: The quota held by Workloads with a reservation.
                items:
                  description: The use of one flavor.
                  properties:
                    name:
                      description: The ResourceFlavor.
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      type: string
                    resources:
                      description: The use of each resource.
                      items:
                        description: The use of one resource.
                        properties:
                          borrowed:
                            anyOf:
                            - type: integer
                            - type: string
                            description: The amount above the nominal quota.
                            pattern: >-
                              ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                          name:
                            description: The resource.
                            type: string
                          total:
                            anyOf:
                            - type: integer
                            - type: string
                            description: The amount in use, borrowed quota included.
                            pattern: >-
                              ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                        required:
                        - name
                        type: object
                      maxItems: 64
                      type: array
                      x-kubernetes-list-map-keys:
                      - name
                      x-kubernetes-list-type: map
                  required:
                  - name
                  - resources
                  type: object
                maxItems: 64
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              flavorsUsage:
                description: The quota held by admitted Workloads.
                items:
                  description: The use of one flavor.
                  properties:
                    name:
                      description: The ResourceFlavor.
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      type: string
                    resources:
                      description: The use of each resource.
                      items:
                        description: The use of one resource.
                        properties:
                          borrowed:
                            anyOf:
                            - type: integer
                            - type: string
                            description: The amount above the nominal quota.
                            pattern: >-
                              ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                          name:
                            description: The resource.
                            type: string
                          total:
                            anyOf:
                            - type: integer
                            - type: string
                            description: The amount in use, borrowed quota included.
                            pattern: >-
                              ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                        required:
                        - name
                        type: object
                      maxItems: 64
                      type: array
                      x-kubernetes-list-map-keys:
                      - name
                      x-kubernetes-list-type: map
                  required:
                  - name
                  - resources
                  type: object
                maxItems: 64
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              pendingWorkloads:
                description: The number of Workloads that wait for quota.
                format: int32
                type: integer
              reservingWorkloads:
                description: The number of Workloads that hold quota.
                format: int32
                type: integer
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: cohorts.kueue.x-k8s.io
spec:
  group: kueue.x-k8s.io
  names:
    kind: Cohort
    listKind: CohortList
    plural: cohorts
    shortNames:
    - co
    singular: cohort
  scope: Cluster
  versions:
  - name: v1beta2
    schema:
      openAPIV3Schema:
        description: A node in the tree within which ClusterQueues lend and borrow quota.
        properties:
          apiVersion:
            description: The API group and version.
            type: string
          kind:
            description: The kind of object.
            type: string
          metadata:
            type: object
          spec:
            description: The cohort's place in the tree and its own quota.
            properties:
              fairSharing:
                description: The cohort's claim on its parent's spare quota.
                properties:
                  weight:
                    anyOf:
                    - type: integer
                    - type: string
                    default: 1
                    description: A larger weight earns a larger share.
                    pattern: >-
                      ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                    x-kubernetes-int-or-string: true
                type: object
              parentName:
                description: The parent cohort. Absent for a root.
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                type: string
              resourceGroups:
                description: Quota shared by the members, and limits on the whole subtree.
                items:
                  description: Resources that a pod set takes from one and the same flavor.
                  properties:
                    coveredResources:
                      description: The resources, such as cpu and memory.
                      items:
                        type: string
                      maxItems: 64
                      minItems: 1
                      type: array
                      x-kubernetes-list-type: atomic
                    flavors:
                      description: The flavors, in the order in which they are tried.
                      items:
                        description: The quota in one flavor.
                        properties:
                          name:
                            description: The ResourceFlavor.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            type: string
                          resources:
                            description: One quota for each covered resource.
                            items:
                              description: The quota for one resource.
                              properties:
                                borrowingLimit:
                                  anyOf:
                                  - type: integer
                                  - type: string
                                  description: The most that may be borrowed from the cohort. Absent means no limit.
                                  pattern: >-
                                    ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                  x-kubernetes-int-or-string: true
                                lendingLimit:
                                  anyOf:
                                  - type: integer
                                  - type: string
                                  description: The most that may be lent to the cohort. Absent means all of it.
                                  pattern: >-
                                    ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                  x-kubernetes-int-or-string: true
                                name:
                                  description: The resource.
                                  type: string
                                nominalQuota:
                                  anyOf:
                                  - type: integer
                                  - type: string
                                  description: The amount that is available without borrowing.
                                  pattern: >-
                                    ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                  x-kubernetes-int-or-string: true
                              required:
                              - name
                              - nominalQuota
                              type: object
                            maxItems: 64
                            minItems: 1
                            type: array
                            x-kubernetes-list-map-keys:
                            - name
                            x-kubernetes-list-type: map
                        required:
                        - name
                        - resources
                        type: object
                      maxItems: 64
                      minItems: 1
                      type: array
                      x-kubernetes-list-map-keys:
                      - name
                      x-kubernetes-list-type: map
                  required:
                  - coveredResources
                  - flavors
                  type: object
                  x-kubernetes-validations:
                  - message: flavors must have the same number of resources as the coveredResources
                    rule: >-
                      self.flavors.all(flavor, flavor.resources.size() ==
                      self.coveredResources.size())
                maxItems: 16
                type: array
                x-kubernetes-list-type: atomic
            type: object
          status:
            description: The cohort's load.
            properties:
              fairSharing:
                description: The cohort's share of its parent.
                properties:
                  weightedShare:
                    description: The use of the scarcest borrowed resource, divided by the weight.
                    format: int64
                    type: integer
                required:
                - weightedShare
                type: object
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: localqueues.kueue.x-k8s.io
spec:
  group: kueue.x-k8s.io
  names:
    kind: LocalQueue
    listKind: LocalQueueList
    plural: localqueues
    shortNames:
    - queue
    - queues
    - lq
    singular: localqueue
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.clusterQueue
      name: ClusterQueue
      type: string
    - jsonPath: .status.pendingWorkloads
      name: Pending Workloads
      type: integer
    - jsonPath: .status.admittedWorkloads
      name: Admitted Workloads
      type: integer
    name: v1beta2
    schema:
      openAPIV3Schema:
        description: A namespace's entrance to a ClusterQueue.
        properties:
          apiVersion:
            description: The API group and version.
            type: string
          kind:
            description: The kind of object.
            type: string
          metadata:
            type: object
          spec:
            description: Where the queue leads.
            properties:
              clusterQueue:
                description: The ClusterQueue that supplies the quota. Cannot be changed.
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                type: string
                x-kubernetes-validations:
                - message: field is immutable
                  rule: oldSelf == self
              fairSharing:
                description: The queue's weight among the LocalQueues of its ClusterQueue.
                properties:
                  weight:
                    anyOf:
                    - type: integer
                    - type: string
                    default: 1
                    description: A larger weight earns a larger share.
                    pattern: >-
                      ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                    x-kubernetes-int-or-string: true
                type: object
              stopPolicy:
                default: None
                description: Hold admits nothing new; HoldAndDrain also evicts what is admitted.
                enum:
                - None
                - Hold
                - HoldAndDrain
                type: string
            type: object
          status:
            description: The queue's health and load.
            properties:
              admittedWorkloads:
                description: The number of admitted Workloads that have not finished.
                format: int32
                type: integer
              conditions:
                description: Active is true when the queue can admit Workloads.
                items:
                  description: One observation about an object.
                  properties:
                    lastTransitionTime:
                      description: When the status last changed.
                      format: date-time
                      type: string
                    message:
                      description: The cause, for people to read.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: The object's generation when this was observed.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: The cause, as one word for programs to read.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: Whether it holds.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: What is observed.
                      maxLength: 316
                      pattern: >-
                        ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                maxItems: 16
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              fairSharing:
                description: The queue's share of its ClusterQueue.
                properties:
                  admissionFairSharingStatus:
                    description: The history of usage that orders admissions.
                    properties:
                      consumedResources:
                        additionalProperties:
                          anyOf:
                          - type: integer
                          - type: string
                          pattern: >-
                            ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                          x-kubernetes-int-or-string: true
                        description: The decayed usage of each resource.
                        type: object
                      lastUpdate:
                        description: When the usage was last sampled.
                        format: date-time
                        type: string
                    required:
                    - consumedResources
                    - lastUpdate
                    type: object
                  weightedShare:
                    description: The usage, divided by the weight.
                    format: int64
                    type: integer
                required:
                - weightedShare
                type: object
              flavorsReservation:
                description: The quota held by Workloads with a reservation.
                items:
                  description: The use of one flavor.
                  properties:
                    name:
                      description: The ResourceFlavor.
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      type: string
                    resources:
                      description: The use of each resource.
                      items:
                        description: The use of one resource.
                        properties:
                          name:
                            description: The resource.
                            type: string
                          total:
                            anyOf:
                            - type: integer
                            - type: string
                            description: The amount in use.
                            pattern: >-
                              ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                        required:
                        - name
                        type: object
                      maxItems: 64
                      type: array
                      x-kubernetes-list-map-keys:
                      - name
                      x-kubernetes-list-type: map
                  required:
                  - name
                  - resources
                  type: object
                maxItems: 64
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              flavorsUsage:
                description: The quota held by admitted Workloads.
                items:
                  description: The use of one flavor.
                  properties:
                    name:
                      description: The ResourceFlavor.
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      type: string
                    resources:
                      description: The use of each resource.
                      items:
                        description: The use of one resource.
                        properties:
                          name:
                            description: The resource.
                            type: string
                          total:
                            anyOf:
                            - type: integer
                            - type: string
                            description: The amount in use.
                            pattern: >-
                              ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                        required:
                        - name
                        type: object
                      maxItems: 64
                      type: array
                      x-kubernetes-list-map-keys:
                      - name
                      x-kubernetes-list-type: map
                  required:
                  - name
                  - resources
                  type: object
                maxItems: 64
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              pendingWorkloads:
                description: The number of Workloads that wait for quota.
                format: int32
                type: integer
              reservingWorkloads:
                description: The number of Workloads that hold quota.
                format: int32
                type: integer
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: multikueueclusters.kueue.x-k8s.io
spec:
  group: kueue.x-k8s.io
  names:
    kind: MultiKueueCluster
    listKind: MultiKueueClusterList
    plural: multikueueclusters
    shortNames:
    - mkc
    singular: multikueuecluster
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=='Active')].status
      name: Connected
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta2
    schema:
      openAPIV3Schema:
        description: A worker cluster that jobs can be sent to.
        properties:
          apiVersion:
            description: The API group and version.
            type: string
          kind:
            description: The kind of object.
            type: string
          metadata:
            type: object
          spec:
            description: How to reach the worker.
            properties:
              clusterSource:
                description: Where the address and credentials come from.
                properties:
                  clusterProfileRef:
                    description: A ClusterProfile in the controller's namespace.
                    properties:
                      name:
                        description: The name of the ClusterProfile.
                        maxLength: 256
                        minLength: 1
                        type: string
                    required:
                    - name
                    type: object
                  kubeConfig:
                    description: A kubeconfig in a Secret or a file.
                    properties:
                      location:
                        description: >-
                          The name of a Secret in the controller's namespace with the key "kubeconfig",
                          or a path.
                        maxLength: 256
                        minLength: 1
                        type: string
                      locationType:
                        default: Secret
                        description: Whether the location is a Secret or a path.
                        enum:
                        - Secret
                        - Path
                        type: string
                    required:
                    - location
                    type: object
                type: object
                x-kubernetes-validations:
                - message: exactly one of the fields in [kubeConfig clusterProfileRef] must be set
                  rule: "has(self.kubeConfig) ? !has(self.clusterProfileRef) : has(self.clusterProfileRef)"
            required:
            - clusterSource
            type: object
          status:
            description: The state of the connection.
            properties:
              conditions:
                description: Active is true while the worker is connected.
                items:
                  description: One observation about an object.
                  properties:
                    lastTransitionTime:
                      description: When the status last changed.
                      format: date-time
                      type: string
                    message:
                      description: The cause, for people to read.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: The object's generation when this was observed.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: The cause, as one word for programs to read.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: Whether it holds.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: What is observed.
                      maxLength: 316
                      pattern: >-
                        ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                maxItems: 16
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: multikueueconfigs.kueue.x-k8s.io
spec:
  group: kueue.x-k8s.io
  names:
    kind: MultiKueueConfig
    listKind: MultiKueueConfigList
    plural: multikueueconfigs
    shortNames:
    - mkconf
    singular: multikueueconfig
  scope: Cluster
  versions:
  - name: v1beta2
    schema:
      openAPIV3Schema:
        description: A list of worker clusters, used as the parameters of an AdmissionCheck.
        properties:
          apiVersion:
            description: The API group and version.
            type: string
          kind:
            description: The kind of object.
            type: string
          metadata:
            type: object
          spec:
            description: The workers and how their quota is treated.
            properties:
              clusters:
                description: The names of MultiKueueClusters, each given once.
                items:
                  maxLength: 256
                  type: string
                maxItems: 20
                minItems: 1
                type: array
                x-kubernetes-list-type: atomic
                x-kubernetes-validations:
                - message: must be unique
                  rule: self.all(a, self.exists_one(b, a == b))
              quotaManagement:
                description: >-
                  Automated derives the manager's quota from the workers'; Manual leaves it as
                  written.
                enum:
                - Manual
                - Automated
                type: string
            required:
            - clusters
            type: object
        type: object
    served: true
    storage: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: provisioningrequestconfigs.kueue.x-k8s.io
spec:
  group: kueue.x-k8s.io
  names:
    kind: ProvisioningRequestConfig
    listKind: ProvisioningRequestConfigList
    plural: provisioningrequestconfigs
    shortNames:
    - prc
    singular: provisioningrequestconfig
  scope: Cluster
  versions:
  - name: v1beta2
    schema:
      openAPIV3Schema:
        description: Settings for an AdmissionCheck that asks an autoscaler for nodes.
        properties:
          apiVersion:
            description: The API group and version.
            type: string
          kind:
            description: The kind of object.
            type: string
          metadata:
            type: object
          spec:
            description: How ProvisioningRequests are made.
            properties:
              managedResources:
                description: Only pod sets that request one of these are provisioned. Empty means all.
                items:
                  type: string
                maxItems: 100
                type: array
                x-kubernetes-list-type: set
              parameters:
                additionalProperties:
                  maxLength: 255
                  type: string
                description: Settings passed to the provisioning class.
                maxProperties: 100
                type: object
              podSetMergePolicy:
                description: Which pod sets are merged into one entry of the request.
                enum:
                - IdenticalPodTemplates
                - IdenticalWorkloadSchedulingRequirements
                type: string
              podSetUpdates:
                description: How pods are steered to the new nodes.
                properties:
                  nodeSelector:
                    description: Node selector entries, with values from the autoscaler's answer.
                    items:
                      description: One node selector entry.
                      properties:
                        key:
                          description: The node label.
                          maxLength: 317
                          minLength: 1
                          pattern: >-
                            ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                          type: string
                        valueFromProvisioningClassDetail:
                          description: The entry of the request's provisioningClassDetails that holds the value.
                          maxLength: 32768
                          minLength: 1
                          type: string
                      required:
                      - key
                      - valueFromProvisioningClassDetail
                      type: object
                    maxItems: 8
                    type: array
                    x-kubernetes-list-map-keys:
                    - key
                    x-kubernetes-list-type: map
                type: object
              provisioningClassName:
                description: The autoscaler's provisioning class.
                maxLength: 253
                minLength: 1
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                type: string
              retryStrategy:
                default:
                  backoffBaseSeconds: 60
                  backoffLimitCount: 3
                  backoffMaxSeconds: 1800
                description: How a failed request is retried.
                properties:
                  backoffBaseSeconds:
                    default: 60
                    description: The first delay. Each further one is twice as long.
                    format: int32
                    type: integer
                  backoffLimitCount:
                    default: 3
                    description: The number of retries before the Workload is deactivated.
                    format: int32
                    type: integer
                  backoffMaxSeconds:
                    default: 1800
                    description: The longest delay.
                    format: int32
                    type: integer
                type: object
            required:
            - provisioningClassName
            type: object
        type: object
    served: true
    storage: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: resourceflavors.kueue.x-k8s.io
spec:
  group: kueue.x-k8s.io
  names:
    kind: ResourceFlavor
    listKind: ResourceFlavorList
    plural: resourceflavors
    shortNames:
    - flavor
    - flavors
    - rf
    singular: resourceflavor
  scope: Cluster
  versions:
  - name: v1beta2
    schema:
      openAPIV3Schema:
        description: A sort of node, such as one GPU model or spot instances.
        properties:
          apiVersion:
            description: The API group and version.
            type: string
          kind:
            description: The kind of object.
            type: string
          metadata:
            type: object
          spec:
            description: How the flavor's nodes are recognised and reached.
            properties:
              nodeLabels:
                additionalProperties:
                  type: string
                description: The labels of the nodes. They are added to the node selector of admitted pods.
                maxProperties: 8
                type: object
                x-kubernetes-map-type: atomic
              nodeTaints:
                description: Taints that a pod set must tolerate to get this flavor.
                items:
                  description: A mark on a node that keeps away the pods that do not tolerate it.
                  properties:
                    effect:
                      description: NoSchedule, PreferNoSchedule or NoExecute.
                      type: string
                    key:
                      description: The name of the taint.
                      type: string
                    timeAdded:
                      description: When the taint was added.
                      format: date-time
                      type: string
                    value:
                      description: The value that a toleration with the Equal operator must have.
                      type: string
                  required:
                  - key
                  - effect
                  type: object
                maxItems: 8
                type: array
                x-kubernetes-list-type: atomic
                x-kubernetes-validations:
                - message: "supported taint effect values: 'NoSchedule', 'PreferNoSchedule', 'NoExecute'"
                  rule: >-
                    self.all(t, !has(t.effect) || t.effect in ['NoExecute', 'NoSchedule',
                    'PreferNoSchedule'])
              tolerations:
                description: Tolerations that are added to admitted pods.
                items:
                  description: Lets a pod onto nodes with a matching taint.
                  properties:
                    effect:
                      description: The effect to tolerate. Absent means every effect.
                      type: string
                    key:
                      description: The taint to tolerate. Absent means every taint.
                      type: string
                    operator:
                      description: Equal, the default, compares values; Exists accepts any value.
                      type: string
                    tolerationSeconds:
                      description: How long a pod stays on a node after a NoExecute taint appears.
                      format: int64
                      type: integer
                    value:
                      description: The value that the taint must have.
                      type: string
                  type: object
                maxItems: 8
                type: array
                x-kubernetes-list-type: atomic
                x-kubernetes-validations:
                - message: >-
                    operator must be Exists when 'key' is empty, which means 'match all values and
                    all keys'
                  rule: self.all(t, has(t.key) || (has(t.operator) && t.operator == 'Exists'))
                - message: effect must be 'NoExecute' when 'tolerationSeconds' is set
                  rule: >-
                    self.all(t, !has(t.tolerationSeconds) || (has(t.effect) && t.effect ==
                    'NoExecute'))
                - message: "supported toleration values: 'Equal'(default), 'Exists'"
                  rule: self.all(t, !has(t.operator) || t.operator == 'Equal' || t.operator == 'Exists')
                - message: a value must be empty when 'operator' is 'Exists'
                  rule: self.all(t, !(has(t.value) && has(t.operator) && t.operator == 'Exists'))
                - message: "supported taint effect values: 'NoSchedule', 'PreferNoSchedule', 'NoExecute'"
                  rule: >-
                    self.all(t, !has(t.effect) || t.effect in ['NoExecute', 'NoSchedule',
                    'PreferNoSchedule'])
              topologyName:
                description: The Topology of the nodes.
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                type: string
            type: object
            x-kubernetes-validations:
            - message: at least one nodeLabel is required when topology is set
              rule: "!has(self.topologyName) || (has(self.nodeLabels) && self.nodeLabels.size() > 0)"
            - message: nodeLabels are immutable when topologyName is set
              rule: "!has(oldSelf.topologyName) || (has(self.nodeLabels) ? has(oldSelf.nodeLabels) && oldSelf.nodeLabels == self.nodeLabels : !has(oldSelf.nodeLabels))"
            - message: tolerations are immutable when topologyName is set
              rule: "!has(oldSelf.topologyName) || (has(self.tolerations) ? has(oldSelf.tolerations) && oldSelf.tolerations == self.tolerations : !has(oldSelf.tolerations))"
            - message: topologyName is immutable when topologyName is set
              rule: "!has(oldSelf.topologyName) || (has(self.topologyName) ? has(oldSelf.topologyName) && oldSelf.topologyName == self.topologyName : !has(oldSelf.topologyName))"
        type: object
    served: true
    storage: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: topologies.kueue.x-k8s.io
spec:
  group: kueue.x-k8s.io
  names:
    kind: Topology
    listKind: TopologyList
    plural: topologies
    shortNames:
    - topo
    singular: topology
  scope: Cluster
  versions:
  - name: v1beta2
    schema:
      openAPIV3Schema:
        description: The levels by which nodes are grouped, such as block, rack and host.
        properties:
          apiVersion:
            description: The API group and version.
            type: string
          kind:
            description: The kind of object.
            type: string
          metadata:
            type: object
          spec:
            description: The hierarchy.
            properties:
              levels:
                description: The levels, widest first. Cannot be changed.
                items:
                  description: One level of the hierarchy.
                  properties:
                    nodeLabel:
                      description: The node label whose value names a node's domain at this level.
                      maxLength: 316
                      minLength: 1
                      pattern: >-
                        ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - nodeLabel
                  type: object
                maxItems: 16
                minItems: 1
                type: array
                x-kubernetes-list-type: atomic
                x-kubernetes-validations:
                - message: field is immutable
                  rule: oldSelf == self
                - message: must be unique
                  rule: self.all(a, self.exists_one(b, a == b))
                - message: >-
                    the kubernetes.io/hostname label can only be used at the lowest level of
                    topology
                  rule: >-
                    self.all(level, level.nodeLabel != 'kubernetes.io/hostname') ||
                    self[self.size() - 1].nodeLabel == 'kubernetes.io/hostname'
            required:
            - levels
            type: object
        type: object
    served: true
    storage: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: workloadpriorityclasses.kueue.x-k8s.io
spec:
  group: kueue.x-k8s.io
  names:
    kind: WorkloadPriorityClass
    listKind: WorkloadPriorityClassList
    plural: workloadpriorityclasses
    shortNames:
    - wpc
    singular: workloadpriorityclass
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .value
      name: Value
      type: integer
    name: v1beta2
    schema:
      openAPIV3Schema:
        description: A queueing priority that leaves the priority of pods alone.
        properties:
          apiVersion:
            description: The API group and version.
            type: string
          description:
            description: When to use this class.
            maxLength: 2048
            type: string
          kind:
            description: The kind of object.
            type: string
          metadata:
            type: object
          value:
            description: Higher values are admitted first and may preempt lower ones.
            format: int32
            type: integer
        required:
        - value
        type: object
    served: true
    storage: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: workloads.kueue.x-k8s.io
spec:
  group: kueue.x-k8s.io
  names:
    kind: Workload
    listKind: WorkloadList
    plural: workloads
    shortNames:
    - kwl
    - kueueworkload
    - kueueworkloads
    singular: workload
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.queueName
      name: Queue
      type: string
    - jsonPath: .status.admission.clusterQueue
      name: Reserved in
      type: string
    - jsonPath: .status.conditions[?(@.type=='Admitted')].status
      name: Admitted
      type: string
    - jsonPath: .status.conditions[?(@.type=='Finished')].status
      name: Finished
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta2
    schema:
      openAPIV3Schema:
        description: A unit of work that waits for quota, usually made for a job.
        properties:
          apiVersion:
            description: The API group and version.
            type: string
          kind:
            description: The kind of object.
            type: string
          metadata:
            type: object
          spec:
            description: What the Workload asks for.
            properties:
              active:
                default: true
                description: When false, the Workload is evicted and stays out of the queue.
                type: boolean
              maximumExecutionTimeSeconds:
                description: How long the Workload may be admitted in total before it is deactivated.
                format: int32
                minimum: 1
                type: integer
              podSets:
                description: The groups of identical pods that are admitted together.
                items:
                  description: A group of identical pods.
                  properties:
                    count:
                      default: 1
                      description: The number of pods.
                      format: int32
                      minimum: 0
                      type: integer
                    minCount:
                      description: The fewest pods that the job accepts under partial admission.
                      format: int32
                      minimum: 1
                      type: integer
                    name:
                      default: main
                      description: Unique within the Workload.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    template:
                      description: The pod template, stored as it was given.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    topologyRequest:
                      description: How close together the pods must run.
                      properties:
                        podIndexLabel:
                          description: The pod label that holds a pod's rank.
                          maxLength: 317
                          type: string
                        podSetGroupName:
                          description: Pod sets with the same group name are placed together.
                          maxLength: 256
                          type: string
                        podSetSliceRequiredTopology:
                          description: The level at which each slice must share one domain.
                          maxLength: 63
                          type: string
                        podSetSliceSize:
                          description: The number of pods in a slice.
                          format: int32
                          type: integer
                        podsetSliceRequiredTopologyConstraints:
                          description: Nested slices, widest first.
                          items:
                            description: One layer of slices.
                            properties:
                              size:
                                description: The number of pods in a slice.
                                format: int32
                                minimum: 1
                                type: integer
                              topology:
                                description: The level at which each slice must share one domain.
                                maxLength: 63
                                minLength: 1
                                type: string
                            required:
                            - topology
                            - size
                            type: object
                          maxItems: 3
                          type: array
                          x-kubernetes-list-type: atomic
                        preferred:
                          description: The level at which all pods should share one domain if they can.
                          maxLength: 63
                          type: string
                        required:
                          description: The level at which all pods must share one domain.
                          maxLength: 63
                          type: string
                        subGroupCount:
                          description: The number of subgroups.
                          format: int32
                          type: integer
                        subGroupIndexLabel:
                          description: The pod label that holds the index of a pod's subgroup.
                          maxLength: 317
                          type: string
                        unconstrained:
                          description: Whether the pods may go wherever there is room.
                          type: boolean
                      type: object
                  required:
                  - template
                  type: object
                  x-kubernetes-validations:
                  - message: minCount should be positive and less or equal to count
                    rule: "!has(self.minCount) || self.count >= self.minCount"
                maxItems: 18
                minItems: 1
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              preemptionGates:
                description: Gates that must all be open before this Workload preempts others.
                items:
                  description: A hold on preemption, opened through the status.
                  properties:
                    name:
                      description: Unique within the Workload.
                      maxLength: 63
                      minLength: 1
                      type: string
                  required:
                  - name
                  type: object
                maxItems: 8
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              priority:
                description: Higher values are admitted first and may preempt lower ones.
                format: int32
                type: integer
              priorityClassRef:
                description: The class that the priority came from.
                properties:
                  group:
                    description: The API group of the class.
                    enum:
                    - kueue.x-k8s.io
                    - scheduling.k8s.io
                    type: string
                  kind:
                    description: The kind of the class.
                    enum:
                    - WorkloadPriorityClass
                    - PriorityClass
                    type: string
                  name:
                    description: The name of the class.
                    maxLength: 253
                    minLength: 1
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                required:
                - group
                - kind
                - name
                type: object
                x-kubernetes-validations:
                - message: only the PriorityClass kind is allowed for the scheduling.k8s.io group
                  rule: self.group != 'scheduling.k8s.io' || self.kind == 'PriorityClass'
                - message: only the WorkloadPriorityClass kind is allowed for the kueue.x-k8s.io group
                  rule: self.group != 'kueue.x-k8s.io' || self.kind == 'WorkloadPriorityClass'
              queueName:
                description: The LocalQueue to wait in. Fixed while quota is reserved.
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                type: string
            type: object
            x-kubernetes-validations:
            - message: priority should not be nil when priorityClassRef is set
              rule: has(self.priority) || !has(self.priorityClassRef)
          status:
            description: Where the Workload stands.
            properties:
              accumulatedPastExecutionTimeSeconds:
                description: The time spent admitted before the current admission.
                format: int32
                type: integer
              admission:
                description: The quota that is reserved.
                properties:
                  clusterQueue:
                    description: The ClusterQueue that is charged.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                  podSetAssignments:
                    description: What each pod set was given.
                    items:
                      description: The quota given to one pod set.
                      properties:
                        count:
                          description: The number of pods admitted.
                          format: int32
                          minimum: 0
                          type: integer
                        delayedTopologyRequest:
                          description: Pending while the topology assignment waits for an admission check.
                          enum:
                          - Pending
                          - Ready
                          maxLength: 7
                          type: string
                        flavors:
                          additionalProperties:
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            type: string
                          description: The flavor chosen for each resource.
                          type: object
                        name:
                          default: main
                          description: The pod set.
                          maxLength: 63
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                        resourceUsage:
                          additionalProperties:
                            anyOf:
                            - type: integer
                            - type: string
                            pattern: >-
                              ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                          description: The quota charged for all of the pods together.
                          type: object
                        topologyAssignment:
                          description: Where in the topology the pods run.
                          properties:
                            levels:
                              description: The node labels that identify a domain, widest first.
                              items:
                                maxLength: 317
                                type: string
                              maxItems: 16
                              minItems: 1
                              type: array
                              x-kubernetes-list-type: atomic
                            slices:
                              description: Groups of domains, which together make up the assignment.
                              items:
                                description: A group of domains.
                                properties:
                                  domainCount:
                                    description: The number of domains.
                                    format: int32
                                    minimum: 1
                                    type: integer
                                  podCounts:
                                    description: The number of pods in the domains.
                                    properties:
                                      individual:
                                        description: A count for each domain.
                                        items:
                                          format: int32
                                          minimum: 1
                                          type: integer
                                        maxItems: 100000
                                        minItems: 1
                                        type: array
                                        x-kubernetes-list-type: atomic
                                      universal:
                                        description: The count that all domains share.
                                        format: int32
                                        minimum: 1
                                        type: integer
                                    type: object
                                    x-kubernetes-validations:
                                    - message: exactly one of the fields in [universal individual] must be set
                                      rule: "has(self.universal) ? !has(self.individual) : has(self.individual)"
                                  valuesPerLevel:
                                    description: The domains' label values, one entry for each level.
                                    items:
                                      description: The label values at one level. Exactly one field is set.
                                      properties:
                                        individual:
                                          description: A value for each domain.
                                          properties:
                                            prefix:
                                              description: The start of every value.
                                              maxLength: 63
                                              type: string
                                            roots:
                                              description: The middle of each value.
                                              items:
                                                maxLength: 63
                                                type: string
                                              maxItems: 100000
                                              minItems: 1
                                              type: array
                                              x-kubernetes-list-type: atomic
                                            suffix:
                                              description: The end of every value.
                                              maxLength: 63
                                              type: string
                                          required:
                                          - roots
                                          type: object
                                        universal:
                                          description: The value that all domains share.
                                          maxLength: 63
                                          type: string
                                      type: object
                                      x-kubernetes-validations:
                                      - message: exactly one of the fields in [universal individual] must be set
                                        rule: "has(self.universal) ? !has(self.individual) : has(self.individual)"
                                    maxItems: 16
                                    minItems: 1
                                    type: array
                                    x-kubernetes-list-type: atomic
                                required:
                                - domainCount
                                - valuesPerLevel
                                - podCounts
                                type: object
                                x-kubernetes-validations:
                                - message: podCounts.individual must have length equal to domainCount
                                  rule: "!has(self.podCounts.individual) || self.domainCount == self.podCounts.individual.size()"
                                - message: >-
                                    valuesPerLevel.individual, if set, must have roots of length equal to
                                    domainCount of this TopologyAssignmentSlice
                                  rule: "!self.valuesPerLevel.exists(level, has(level.individual) && level.individual.roots.size() != self.domainCount)"
                              maxItems: 1000
                              type: array
                              x-kubernetes-list-type: atomic
                          required:
                          - levels
                          - slices
                          type: object
                          x-kubernetes-validations:
                          - message: >-
                              valuesPerLevel must have the same length as the number of levels in this
                              TopologyAssignment
                            rule: self.slices.all(slice, slice.valuesPerLevel.size() == self.levels.size())
                      type: object
                    maxItems: 18
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                type: object
              admissionChecks:
                description: The checks that must be Ready before admission.
                items:
                  description: The answer of one check for one Workload.
                  properties:
                    lastTransitionTime:
                      description: When the state last changed.
                      format: date-time
                      type: string
                    message:
                      description: The reason for the state, for people to read.
                      maxLength: 32768
                      type: string
                    name:
                      description: The AdmissionCheck.
                      maxLength: 316
                      minLength: 1
                      type: string
                    podSetUpdates:
                      description: Additions to the job's pods, applied when it starts.
                      items:
                        description: Additions to the pods of one pod set.
                        properties:
                          annotations:
                            additionalProperties:
                              type: string
                            description: Annotations to add.
                            type: object
                          labels:
                            additionalProperties:
                              type: string
                            description: Labels to add.
                            type: object
                          name:
                            description: The pod set.
                            maxLength: 63
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                            type: string
                          nodeSelector:
                            additionalProperties:
                              type: string
                            description: Node selector entries to add.
                            type: object
                          tolerations:
                            description: Tolerations to add.
                            items:
                              description: Lets a pod onto nodes with a matching taint.
                              properties:
                                effect:
                                  description: The effect to tolerate. Absent means every effect.
                                  type: string
                                key:
                                  description: The taint to tolerate. Absent means every taint.
                                  type: string
                                operator:
                                  description: Equal, the default, compares values; Exists accepts any value.
                                  type: string
                                tolerationSeconds:
                                  description: How long a pod stays on a node after a NoExecute taint appears.
                                  format: int64
                                  type: integer
                                value:
                                  description: The value that the taint must have.
                                  type: string
                              type: object
                            maxItems: 8
                            type: array
                            x-kubernetes-list-type: atomic
                            x-kubernetes-validations:
                            - message: >-
                                operator must be Exists when 'key' is empty, which means 'match all values and
                                all keys'
                              rule: self.all(t, has(t.key) || (has(t.operator) && t.operator == 'Exists'))
                            - message: effect must be 'NoExecute' when 'tolerationSeconds' is set
                              rule: >-
                                self.all(t, !has(t.tolerationSeconds) || (has(t.effect) && t.effect ==
                                'NoExecute'))
                            - message: "supported toleration values: 'Equal'(default), 'Exists'"
                              rule: self.all(t, !has(t.operator) || t.operator == 'Equal' || t.operator == 'Exists')
                            - message: a value must be empty when 'operator' is 'Exists'
                              rule: self.all(t, !(has(t.value) && has(t.operator) && t.operator == 'Exists'))
                            - message: "supported taint effect values: 'NoSchedule', 'PreferNoSchedule', 'NoExecute'"
                              rule: >-
                                self.all(t, !has(t.effect) || t.effect in ['NoExecute', 'NoSchedule',
                                'PreferNoSchedule'])
                        required:
                        - name
                        type: object
                      maxItems: 18
                      type: array
                      x-kubernetes-list-type: atomic
                    requeueAfterSeconds:
                      description: With Retry, how long to wait before queueing again.
                      format: int32
                      minimum: 0
                      type: integer
                    retryCount:
                      description: How many times the check has asked for a retry.
                      format: int32
                      minimum: 0
                      type: integer
                    state:
                      description: Ready allows admission, Retry evicts and requeues, and Rejected deactivates.
                      enum:
                      - Pending
                      - Ready
                      - Retry
                      - Rejected
                      type: string
                  required:
                  - name
                  - state
                  - lastTransitionTime
                  - message
                  type: object
                maxItems: 8
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              clusterName:
                description: The worker cluster that won. An eviction clears it.
                maxLength: 256
                type: string
              conditions:
                description: Milestones such as QuotaReserved, Admitted, Evicted and Finished.
                items:
                  description: One observation about an object.
                  properties:
                    lastTransitionTime:
                      description: When the status last changed.
                      format: date-time
                      type: string
                    message:
                      description: The cause, for people to read.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: The object's generation when this was observed.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: The cause, as one word for programs to read.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: Whether it holds.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: What is observed.
                      maxLength: 316
                      pattern: >-
                        ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                maxItems: 16
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              nominatedClusterNames:
                description: The worker clusters that may compete for the Workload.
                items:
                  maxLength: 256
                  type: string
                maxItems: 20
                type: array
                x-kubernetes-list-type: atomic
              preemptionGates:
                description: The position of each preemption gate.
                items:
                  description: The state of one preemption gate.
                  properties:
                    lastTransitionTime:
                      description: When the position last changed.
                      format: date-time
                      type: string
                    name:
                      description: The gate.
                      maxLength: 63
                      minLength: 1
                      type: string
                    position:
                      description: Closed holds preemption back; Open allows it.
                      enum:
                      - Closed
                      - Open
                      type: string
                  required:
                  - name
                  - position
                  - lastTransitionTime
                  type: object
                maxItems: 8
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              reclaimablePods:
                description: Pods whose quota is no longer needed.
                items:
                  description: Pods of one pod set that no longer need quota.
                  properties:
                    count:
                      description: The number of pods.
                      format: int32
                      minimum: 0
                      type: integer
                    name:
                      description: The pod set.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                  required:
                  - name
                  - count
                  type: object
                maxItems: 18
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              requeueState:
                description: The backoff after an eviction.
                properties:
                  count:
                    description: How many times the Workload has been requeued.
                    format: int32
                    minimum: 0
                    type: integer
                  requeueAt:
                    description: When the Workload may queue again.
                    format: date-time
                    type: string
                type: object
              resourceRequests:
                description: What a waiting Workload needs, after defaults and transformations.
                items:
                  description: What one pod set needs.
                  properties:
                    name:
                      description: The pod set.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    resources:
                      additionalProperties:
                        anyOf:
                        - type: integer
                        - type: string
                        pattern: >-
                          ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        x-kubernetes-int-or-string: true
                      description: The requests of all of its pods together.
                      type: object
                  required:
                  - name
                  type: object
                maxItems: 18
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              schedulingStats:
                description: Counts of past evictions.
                properties:
                  evictions:
                    description: One counter for each reason and cause.
                    items:
                      description: How often one kind of eviction happened.
                      properties:
                        count:
                          description: The number of evictions.
                          format: int32
                          minimum: 0
                          type: integer
                        reason:
                          description: The reason of the Evicted condition.
                          maxLength: 316
                          type: string
                        underlyingCause:
                          description: A finer cause, or empty.
                          maxLength: 316
                          type: string
                      required:
                      - reason
                      - underlyingCause
                      - count
                      type: object
                    maxItems: 256
                    type: array
                    x-kubernetes-list-map-keys:
                    - reason
                    - underlyingCause
                    x-kubernetes-list-type: map
                type: object
              unhealthyNodes:
                description: Assigned nodes that have failed and need replacing.
                items:
                  description: A node that has failed.
                  properties:
                    name:
                      description: The name of the node.
                      maxLength: 63
                      type: string
                  required:
                  - name
                  type: object
                maxItems: 8
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
            type: object
            x-kubernetes-validations:
            - message: clusterName is immutable once set
              rule: "!(has(self.clusterName) && has(oldSelf.clusterName) && self.clusterName != oldSelf.clusterName)"
            - message: clusterName and nominatedClusterNames are mutually exclusive
              rule: "!(has(self.clusterName) && has(self.nominatedClusterNames) && self.nominatedClusterNames.size() > 0)"
        type: object
        x-kubernetes-validations:
        - message: podSetAssignments must have the same number of podSets as the spec
          rule: "!(has(self.status) && has(self.status.conditions) && self.status.conditions.exists(c, c.status == 'True' && c.type == 'QuotaReserved')) || !has(self.status.admission) || self.status.admission.podSetAssignments.size() == self.spec.podSets.size()"
        - message: priorityClassRef is immutable while workload quota reserved
          rule: "!(has(oldSelf.status) && has(oldSelf.status.conditions) && oldSelf.status.conditions.exists(c, c.status == 'True' && c.type == 'QuotaReserved')) || has(oldSelf.spec.priorityClassRef) == has(self.spec.priorityClassRef)"
        - message: priorityClassRef.group is immutable while workload quota reserved
          rule: "!(has(oldSelf.status) && has(oldSelf.status.conditions) && oldSelf.status.conditions.exists(c, c.status == 'True' && c.type == 'QuotaReserved')) || !has(oldSelf.spec.priorityClassRef) || !has(self.spec.priorityClassRef) || oldSelf.spec.priorityClassRef.group == self.spec.priorityClassRef.group"
        - message: priorityClassRef.kind is immutable while workload quota reserved
          rule: "!(has(oldSelf.status) && has(oldSelf.status.conditions) && oldSelf.status.conditions.exists(c, c.status == 'True' && c.type == 'QuotaReserved')) || !has(oldSelf.spec.priorityClassRef) || !has(self.spec.priorityClassRef) || oldSelf.spec.priorityClassRef.kind == self.spec.priorityClassRef.kind"
        - message: >-
            priorityClassRef.name is immutable for scheduling.k8s.io/priorityclass while
            workload quota reserved
          rule: "!(has(oldSelf.status) && has(oldSelf.status.conditions) && oldSelf.status.conditions.exists(c, c.status == 'True' && c.type == 'QuotaReserved')) || !has(oldSelf.spec.priorityClassRef) || !has(self.spec.priorityClassRef) || self.spec.priorityClassRef.group != 'scheduling.k8s.io' || self.spec.priorityClassRef.kind != 'PriorityClass' || oldSelf.spec.priorityClassRef.name == self.spec.priorityClassRef.name"
        - message: queueName is immutable while workload quota reserved
          rule: "!(has(oldSelf.status) && has(oldSelf.status.conditions) && oldSelf.status.conditions.exists(c, c.status == 'True' && c.type == 'QuotaReserved')) || !(has(self.status) && has(self.status.conditions) && self.status.conditions.exists(c, c.status == 'True' && c.type == 'QuotaReserved')) || (has(self.spec.queueName) ? has(oldSelf.spec.queueName) && oldSelf.spec.queueName == self.spec.queueName : !has(oldSelf.spec.queueName))"
        - message: maximumExecutionTimeSeconds is immutable while workload quota reserved
          rule: "!(has(oldSelf.status) && has(oldSelf.status.conditions) && oldSelf.status.conditions.exists(c, c.status == 'True' && c.type == 'Admitted')) || !(has(self.status) && has(self.status.conditions) && self.status.conditions.exists(c, c.status == 'True' && c.type == 'Admitted')) || (has(self.spec.maximumExecutionTimeSeconds) ? has(oldSelf.spec.maximumExecutionTimeSeconds) && oldSelf.spec.maximumExecutionTimeSeconds == self.spec.maximumExecutionTimeSeconds : !has(oldSelf.spec.maximumExecutionTimeSeconds))"
    selectableFields:
    - jsonPath: .status.admission.clusterQueue
    served: true
    storage: true
    subresources:
      status: {}
