apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: rollingsets.spillway.dev}
spec:
  group: spillway.dev
  scope: Namespaced
  names: {kind: RollingSet, plural: rollingsets, singular: rollingset, categories: [all]}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
        scale:
          specReplicasPath: .spec.replicas
          statusReplicasPath: .status.replicas
          labelSelectorPath: .status.selector
      additionalPrinterColumns:
        - {name: Desired, type: integer, jsonPath: .spec.replicas}
        - {name: Ready, type: integer, jsonPath: .status.readyReplicas}
        - {name: Updated, type: integer, jsonPath: .status.updatedReplicas}
        - {name: Available, type: integer, jsonPath: .status.availableReplicas}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Progress, type: string, priority: 1, jsonPath: '.status.conditions[?(@.type=="Progressing")].reason'}
        - {name: Images, type: string, priority: 1, jsonPath: '.spec.template.spec.containers[*].image'}
      schema:
        openAPIV3Schema:
          description: Keeps a number of pods running, and updates them in place where it can.
          type: object
          required: [spec]
          properties:
            metadata:
              type: object
              properties:
                name: {type: string, maxLength: 236}
            spec:
              description: What is wanted, as in a Deployment.
              type: object
              required: [selector, template]
              x-kubernetes-validations:
                - rule: self.progressDeadlineSeconds > self.minReadySeconds
                  fieldPath: .progressDeadlineSeconds
                  message: must be greater than minReadySeconds
                - rule: self.strategy.type != 'Recreate' || self.latestVersionRatio == 100
                  fieldPath: .latestVersionRatio
                  message: must be 100 when strategy.type is Recreate
              properties:
                replicas: {type: integer, format: int32, minimum: 0, default: 1, description: Active pods.}
                minReadySeconds:
                  description: How long a pod must be Ready to count as available.
                  type: integer
                  format: int32
                  minimum: 0
                  default: 0
                paused: {type: boolean, default: false, description: No pod changes revision. Scaling goes on.}
                progressDeadlineSeconds:
                  description: How long a rollout may make no progress before that is reported.
                  type: integer
                  format: int32
                  minimum: 0
                  default: 600
                revisionHistoryLimit:
                  description: Unused revisions to keep.
                  type: integer
                  format: int32
                  minimum: 0
                  default: 10
                latestVersionRatio:
                  description: The percentage of pods to move to the template, rounded up.
                  type: integer
                  minimum: 0
                  maximum: 100
                  default: 100
                standby:
                  description: Pods that are never Ready, and are promoted before any is created.
                  type: object
                  default: {}
                  properties:
                    cold: {type: integer, format: int32, minimum: 0, default: 0, description: Not scheduled.}
                    warm: {type: integer, format: int32, minimum: 0, default: 0, description: Scheduled and pulled.}
                    hot: {type: integer, format: int32, minimum: 0, default: 0, description: Running.}
                strategy:
                  description: How pods move to a new template.
                  type: object
                  default: {type: RollingUpdate, updatePolicy: InPlaceIfPossible}
                  x-kubernetes-validations:
                    - rule: self.type != 'Recreate' || self.updatePolicy != 'InPlaceOnly'
                      fieldPath: .updatePolicy
                      message: must not be InPlaceOnly when type is Recreate
                  properties:
                    type:
                      description: Under Recreate, every old pod is gone before a new one is created.
                      type: string
                      enum: [RollingUpdate, Recreate]
                      default: RollingUpdate
                    updatePolicy:
                      description: Whether pods are changed in place, or replaced within the budgets.
                      type: string
                      enum: [InPlaceIfPossible, InPlaceOnly, Recreate]
                      default: InPlaceIfPossible
                    restartAnnotations:
                      description: >-
                        A change to one of these annotations of the template replaces the pods; * matches any
                        text. If it is left out, the usual ones of charts and reloaders do, such as checksum/config.
                      type: array
                      maxItems: 32
                      items: {type: string, maxLength: 317}
                    rollingUpdate:
                      description: How many pods may be missing, or extra, meanwhile.
                      type: object
                      default: {maxSurge: 25%, maxUnavailable: 25%}
                      x-kubernetes-validations:
                        - rule: "!(string(self.maxSurge) in ['0', '0%'] && string(self.maxUnavailable) in ['0', '0%'])"
                          fieldPath: .maxUnavailable
                          message: must not be 0 when maxSurge is 0
                      properties:
                        maxSurge:
                          description: Pods allowed above replicas. A percentage is rounded up.
                          x-kubernetes-int-or-string: true
                          default: 25%
                          maxLength: 10
                          x-kubernetes-validations:
                            - rule: "type(self) == int ? self >= 0 : self.matches('^[0-9]+%$')"
                              message: must be a number of pods or a percentage, and not negative
                        maxUnavailable:
                          description: Pods allowed out of service. A percentage is rounded down.
                          x-kubernetes-int-or-string: true
                          default: 25%
                          maxLength: 10
                          x-kubernetes-validations:
                            - rule: "type(self) == int ? self >= 0 : self.matches('^(100|[0-9]{1,2})%$')"
                              message: must be a number of pods or a percentage from 0% to 100%
                selector:
                  description: Must match the template's labels. Membership goes by owner reference.
                  type: object
                  x-kubernetes-map-type: atomic
                  x-kubernetes-validations:
                    - {rule: self == oldSelf, message: cannot be changed}
                    - rule: >-
                        (has(self.matchLabels) && size(self.matchLabels) > 0) ||
                        (has(self.matchExpressions) && size(self.matchExpressions) > 0)
                      message: must not be empty
                  properties:
                    matchLabels:
                      type: object
                      maxProperties: 64
                      additionalProperties: {type: string, maxLength: 63}
                    matchExpressions:
                      type: array
                      maxItems: 64
                      items:
                        type: object
                        required: [key, operator]
                        properties:
                          key: {type: string, maxLength: 317}
                          operator: {type: string, enum: [In, NotIn, Exists, DoesNotExist]}
                          values: {type: array, maxItems: 64, items: {type: string, maxLength: 63}}
                template:
                  description: A pod template, as in a Deployment. `kubectl explain pod.spec` describes its fields.
                  type: object
                  required: [spec]
                  properties:
                    metadata:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      # Charts leave keys empty, and server-side apply does not drop a null.
                      properties:
                        labels: {type: object, nullable: true, additionalProperties: {type: string, nullable: true}}
                        annotations: {type: object, nullable: true, additionalProperties: {type: string, nullable: true}}
                    spec:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        restartPolicy: {type: string, enum: [Always, ""]}
                        # From here to the end mark, written by scripts/rollingset-schema.py.
                        activeDeadlineSeconds: {type: integer, nullable: true}
                        affinity:
                          type: object
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                          properties:
                            nodeAffinity:
                              type: object
                              nullable: true
                              x-kubernetes-preserve-unknown-fields: true
                              properties:
                                preferredDuringSchedulingIgnoredDuringExecution:
                                  type: array
                                  nullable: true
                                  items:
                                    type: object
                                    nullable: true
                                    x-kubernetes-preserve-unknown-fields: true
                                    properties:
                                      preference:
                                        type: object
                                        nullable: true
                                        x-kubernetes-preserve-unknown-fields: true
                                        properties:
                                          matchExpressions:
                                            type: array
                                            nullable: true
                                            items:
                                              type: object
                                              nullable: true
                                              x-kubernetes-preserve-unknown-fields: true
                                              properties:
                                                key: {type: string, nullable: true}
                                                operator: {type: string, nullable: true}
                                                values: {type: array, nullable: true, items: {type: string, nullable: true}}
                                          matchFields:
                                            type: array
                                            nullable: true
                                            items:
                                              type: object
                                              nullable: true
                                              x-kubernetes-preserve-unknown-fields: true
                                              properties:
                                                key: {type: string, nullable: true}
                                                operator: {type: string, nullable: true}
                                                values: {type: array, nullable: true, items: {type: string, nullable: true}}
                                      weight: {type: integer, nullable: true}
                                requiredDuringSchedulingIgnoredDuringExecution:
                                  type: object
                                  nullable: true
                                  x-kubernetes-preserve-unknown-fields: true
                                  properties:
                                    nodeSelectorTerms:
                                      type: array
                                      nullable: true
                                      items:
                                        type: object
                                        nullable: true
                                        x-kubernetes-preserve-unknown-fields: true
                                        properties:
                                          matchExpressions:
                                            type: array
                                            nullable: true
                                            items:
                                              type: object
                                              nullable: true
                                              x-kubernetes-preserve-unknown-fields: true
                                              properties:
                                                key: {type: string, nullable: true}
                                                operator: {type: string, nullable: true}
                                                values: {type: array, nullable: true, items: {type: string, nullable: true}}
                                          matchFields:
                                            type: array
                                            nullable: true
                                            items:
                                              type: object
                                              nullable: true
                                              x-kubernetes-preserve-unknown-fields: true
                                              properties:
                                                key: {type: string, nullable: true}
                                                operator: {type: string, nullable: true}
                                                values: {type: array, nullable: true, items: {type: string, nullable: true}}
                            podAffinity:
                              type: object
                              nullable: true
                              x-kubernetes-preserve-unknown-fields: true
                              properties:
                                preferredDuringSchedulingIgnoredDuringExecution:
                                  type: array
                                  nullable: true
                                  items:
                                    type: object
                                    nullable: true
                                    x-kubernetes-preserve-unknown-fields: true
                                    properties:
                                      podAffinityTerm:
                                        type: object
                                        nullable: true
                                        x-kubernetes-preserve-unknown-fields: true
                                        properties:
                                          labelSelector:
                                            type: object
                                            nullable: true
                                            x-kubernetes-preserve-unknown-fields: true
                                            properties:
                                              matchExpressions:
                                                type: array
                                                nullable: true
                                                items:
                                                  type: object
                                                  nullable: true
                                                  x-kubernetes-preserve-unknown-fields: true
                                                  properties:
                                                    key: {type: string, nullable: true}
                                                    operator: {type: string, nullable: true}
                                                    values: {type: array, nullable: true, items: {type: string, nullable: true}}
                                              matchLabels: {type: object, nullable: true, additionalProperties: {type: string, nullable: true}}
                                          matchLabelKeys: {type: array, nullable: true, items: {type: string, nullable: true}}
                                          mismatchLabelKeys: {type: array, nullable: true, items: {type: string, nullable: true}}
                                          namespaceSelector:
                                            type: object
                                            nullable: true
                                            x-kubernetes-preserve-unknown-fields: true
                                            properties:
                                              matchExpressions:
                                                type: array
                                                nullable: true
                                                items:
                                                  type: object
                                                  nullable: true
                                                  x-kubernetes-preserve-unknown-fields: true
                                                  properties:
                                                    key: {type: string, nullable: true}
                                                    operator: {type: string, nullable: true}
                                                    values: {type: array, nullable: true, items: {type: string, nullable: true}}
                                              matchLabels: {type: object, nullable: true, additionalProperties: {type: string, nullable: true}}
                                          namespaces: {type: array, nullable: true, items: {type: string, nullable: true}}
                                          topologyKey: {type: string, nullable: true}
                                      weight: {type: integer, nullable: true}
                                requiredDuringSchedulingIgnoredDuringExecution:
                                  type: array
                                  nullable: true
                                  items:
                                    type: object
                                    nullable: true
                                    x-kubernetes-preserve-unknown-fields: true
                                    properties:
                                      labelSelector:
                                        type: object
                                        nullable: true
                                        x-kubernetes-preserve-unknown-fields: true
                                        properties:
                                          matchExpressions:
                                            type: array
                                            nullable: true
                                            items:
                                              type: object
                                              nullable: true
                                              x-kubernetes-preserve-unknown-fields: true
                                              properties:
                                                key: {type: string, nullable: true}
                                                operator: {type: string, nullable: true}
                                                values: {type: array, nullable: true, items: {type: string, nullable: true}}
                                          matchLabels: {type: object, nullable: true, additionalProperties: {type: string, nullable: true}}
                                      matchLabelKeys: {type: array, nullable: true, items: {type: string, nullable: true}}
                                      mismatchLabelKeys: {type: array, nullable: true, items: {type: string, nullable: true}}
                                      namespaceSelector:
                                        type: object
                                        nullable: true
                                        x-kubernetes-preserve-unknown-fields: true
                                        properties:
                                          matchExpressions:
                                            type: array
                                            nullable: true
                                            items:
                                              type: object
                                              nullable: true
                                              x-kubernetes-preserve-unknown-fields: true
                                              properties:
                                                key: {type: string, nullable: true}
                                                operator: {type: string, nullable: true}
                                                values: {type: array, nullable: true, items: {type: string, nullable: true}}
                                          matchLabels: {type: object, nullable: true, additionalProperties: {type: string, nullable: true}}
                                      namespaces: {type: array, nullable: true, items: {type: string, nullable: true}}
                                      topologyKey: {type: string, nullable: true}
                            podAntiAffinity:
                              type: object
                              nullable: true
                              x-kubernetes-preserve-unknown-fields: true
                              properties:
                                preferredDuringSchedulingIgnoredDuringExecution:
                                  type: array
                                  nullable: true
                                  items:
                                    type: object
                                    nullable: true
                                    x-kubernetes-preserve-unknown-fields: true
                                    properties:
                                      podAffinityTerm:
                                        type: object
                                        nullable: true
                                        x-kubernetes-preserve-unknown-fields: true
                                        properties:
                                          labelSelector:
                                            type: object
                                            nullable: true
                                            x-kubernetes-preserve-unknown-fields: true
                                            properties:
                                              matchExpressions:
                                                type: array
                                                nullable: true
                                                items:
                                                  type: object
                                                  nullable: true
                                                  x-kubernetes-preserve-unknown-fields: true
                                                  properties:
                                                    key: {type: string, nullable: true}
                                                    operator: {type: string, nullable: true}
                                                    values: {type: array, nullable: true, items: {type: string, nullable: true}}
                                              matchLabels: {type: object, nullable: true, additionalProperties: {type: string, nullable: true}}
                                          matchLabelKeys: {type: array, nullable: true, items: {type: string, nullable: true}}
                                          mismatchLabelKeys: {type: array, nullable: true, items: {type: string, nullable: true}}
                                          namespaceSelector:
                                            type: object
                                            nullable: true
                                            x-kubernetes-preserve-unknown-fields: true
                                            properties:
                                              matchExpressions:
                                                type: array
                                                nullable: true
                                                items:
                                                  type: object
                                                  nullable: true
                                                  x-kubernetes-preserve-unknown-fields: true
                                                  properties:
                                                    key: {type: string, nullable: true}
                                                    operator: {type: string, nullable: true}
                                                    values: {type: array, nullable: true, items: {type: string, nullable: true}}
                                              matchLabels: {type: object, nullable: true, additionalProperties: {type: string, nullable: true}}
                                          namespaces: {type: array, nullable: true, items: {type: string, nullable: true}}
                                          topologyKey: {type: string, nullable: true}
                                      weight: {type: integer, nullable: true}
                                requiredDuringSchedulingIgnoredDuringExecution:
                                  type: array
                                  nullable: true
                                  items:
                                    type: object
                                    nullable: true
                                    x-kubernetes-preserve-unknown-fields: true
                                    properties:
                                      labelSelector:
                                        type: object
                                        nullable: true
                                        x-kubernetes-preserve-unknown-fields: true
                                        properties:
                                          matchExpressions:
                                            type: array
                                            nullable: true
                                            items:
                                              type: object
                                              nullable: true
                                              x-kubernetes-preserve-unknown-fields: true
                                              properties:
                                                key: {type: string, nullable: true}
                                                operator: {type: string, nullable: true}
                                                values: {type: array, nullable: true, items: {type: string, nullable: true}}
                                          matchLabels: {type: object, nullable: true, additionalProperties: {type: string, nullable: true}}
                                      matchLabelKeys: {type: array, nullable: true, items: {type: string, nullable: true}}
                                      mismatchLabelKeys: {type: array, nullable: true, items: {type: string, nullable: true}}
                                      namespaceSelector:
                                        type: object
                                        nullable: true
                                        x-kubernetes-preserve-unknown-fields: true
                                        properties:
                                          matchExpressions:
                                            type: array
                                            nullable: true
                                            items:
                                              type: object
                                              nullable: true
                                              x-kubernetes-preserve-unknown-fields: true
                                              properties:
                                                key: {type: string, nullable: true}
                                                operator: {type: string, nullable: true}
                                                values: {type: array, nullable: true, items: {type: string, nullable: true}}
                                          matchLabels: {type: object, nullable: true, additionalProperties: {type: string, nullable: true}}
                                      namespaces: {type: array, nullable: true, items: {type: string, nullable: true}}
                                      topologyKey: {type: string, nullable: true}
                        automountServiceAccountToken: {type: boolean, nullable: true}
                        containers:
                          type: array
                          nullable: true
                          x-kubernetes-list-type: map
                          x-kubernetes-list-map-keys: [name]
                          items:
                            required: [name]
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                            properties:
                              args: {type: array, nullable: true, items: {type: string, nullable: true}}
                              command: {type: array, nullable: true, items: {type: string, nullable: true}}
                              env:
                                type: array
                                nullable: true
                                items:
                                  type: object
                                  nullable: true
                                  x-kubernetes-preserve-unknown-fields: true
                                  properties:
                                    name: {type: string, nullable: true}
                                    value: {type: string, nullable: true}
                                    valueFrom:
                                      type: object
                                      nullable: true
                                      x-kubernetes-preserve-unknown-fields: true
                                      properties:
                                        configMapKeyRef:
                                          type: object
                                          nullable: true
                                          x-kubernetes-preserve-unknown-fields: true
                                          properties:
                                            key: {type: string, nullable: true}
                                            name: {type: string, nullable: true}
                                            optional: {type: boolean, nullable: true}
                                        fieldRef:
                                          type: object
                                          nullable: true
                                          x-kubernetes-preserve-unknown-fields: true
                                          properties:
                                            apiVersion: {type: string, nullable: true}
                                            fieldPath: {type: string, nullable: true}
                                        fileKeyRef:
                                          type: object
                                          nullable: true
                                          x-kubernetes-preserve-unknown-fields: true
                                          properties:
                                            key: {type: string, nullable: true}
                                            optional: {type: boolean, nullable: true}
                                            path: {type: string, nullable: true}
                                            volumeName: {type: string, nullable: true}
                                        resourceFieldRef:
                                          type: object
                                          nullable: true
                                          x-kubernetes-preserve-unknown-fields: true
                                          properties:
                                            containerName: {type: string, nullable: true}
                                            divisor: {nullable: true, x-kubernetes-preserve-unknown-fields: true}
                                            resource: {type: string, nullable: true}
                                        secretKeyRef:
                                          type: object
                                          nullable: true
                                          x-kubernetes-preserve-unknown-fields: true
                                          properties:
                                            key: {type: string, nullable: true}
                                            name: {type: string, nullable: true}
                                            optional: {type: boolean, nullable: true}
                              envFrom:
                                type: array
                                nullable: true
                                items:
                                  type: object
                                  nullable: true
                                  x-kubernetes-preserve-unknown-fields: true
                                  properties:
                                    configMapRef:
                                      type: object
                                      nullable: true
                                      x-kubernetes-preserve-unknown-fields: true
                                      properties:
                                        name: {type: string, nullable: true}
                                        optional: {type: boolean, nullable: true}
                                    prefix: {type: string, nullable: true}
                                    secretRef:
                                      type: object
                                      nullable: true
                                      x-kubernetes-preserve-unknown-fields: true
                                      properties:
                                        name: {type: string, nullable: true}
                                        optional: {type: boolean, nullable: true}
                              image: {type: string, nullable: true}
                              imagePullPolicy: {type: string, nullable: true}
                              lifecycle:
                                type: object
                                nullable: true
                                x-kubernetes-preserve-unknown-fields: true
                                properties:
                                  postStart:
                                    type: object
                                    nullable: true
                                    x-kubernetes-preserve-unknown-fields: true
                                    properties:
                                      exec:
                                        type: object
                                        nullable: true
                                        x-kubernetes-preserve-unknown-fields: true
                                        properties:
                                          command: {type: array, nullable: true, items: {type: string, nullable: true}}
                                      httpGet:
                                        type: object
                                        nullable: true
                                        x-kubernetes-preserve-unknown-fields: true
                                        properties:
                                          host: {type: string, nullable: true}
                                          httpHeaders:
                                            type: array
                                            nullable: true
                                            items:
                                              type: object
                                              nullable: true
                                              x-kubernetes-preserve-unknown-fields: true
                                              properties:
                                                name: {type: string, nullable: true}
                                                value: {type: string, nullable: true}
                                          path: {type: string, nullable: true}
                                          port: {nullable: true, x-kubernetes-int-or-string: true}
                                          scheme: {type: string, nullable: true}
                                      sleep:
                                        type: object
                                        nullable: true
                                        x-kubernetes-preserve-unknown-fields: true
                                        properties:
                                          seconds: {type: integer, nullable: true}
                                      tcpSocket:
                                        type: object
                                        nullable: true
                                        x-kubernetes-preserve-unknown-fields: true
                                        properties:
                                          host: {type: string, nullable: true}
                                          port: {nullable: true, x-kubernetes-int-or-string: true}
                                  preStop:
                                    type: object
                                    nullable: true
                                    x-kubernetes-preserve-unknown-fields: true
                                    properties:
                                      exec:
                                        type: object
                                        nullable: true
                                        x-kubernetes-preserve-unknown-fields: true
                                        properties:
                                          command: {type: array, nullable: true, items: {type: string, nullable: true}}
                                      httpGet:
                                        type: object
                                        nullable: true
                                        x-kubernetes-preserve-unknown-fields: true
                                        properties:
                                          host: {type: string, nullable: true}
                                          httpHeaders:
                                            type: array
                                            nullable: true
                                            items:
                                              type: object
                                              nullable: true
                                              x-kubernetes-preserve-unknown-fields: true
                                              properties:
                                                name: {type: string, nullable: true}
                                                value: {type: string, nullable: true}
                                          path: {type: string, nullable: true}
                                          port: {nullable: true, x-kubernetes-int-or-string: true}
                                          scheme: {type: string, nullable: true}
                                      sleep:
                                        type: object
                                        nullable: true
                                        x-kubernetes-preserve-unknown-fields: true
                                        properties:
                                          seconds: {type: integer, nullable: true}
                                      tcpSocket:
                                        type: object
                                        nullable: true
                                        x-kubernetes-preserve-unknown-fields: true
                                        properties:
                                          host: {type: string, nullable: true}
                                          port: {nullable: true, x-kubernetes-int-or-string: true}
                                  stopSignal: {type: string, nullable: true}
                              livenessProbe:
                                type: object
                                nullable: true
                                x-kubernetes-preserve-unknown-fields: true
                                properties:
                                  exec:
                                    type: object
                                    nullable: true
                                    x-kubernetes-preserve-unknown-fields: true
                                    properties:
                                      command: {type: array, nullable: true, items: {type: string, nullable: true}}
                                  failureThreshold: {type: integer, nullable: true}
                                  grpc:
                                    type: object
                                    nullable: true
                                    x-kubernetes-preserve-unknown-fields: true
                                    properties:
                                      port: {type: integer, nullable: true}
                                      service: {type: string, nullable: true}
                                  httpGet:
                                    type: object
                                    nullable: true
                                    x-kubernetes-preserve-unknown-fields: true
                                    properties:
                                      host: {type: string, nullable: true}
                                      httpHeaders:
                                        type: array
                                        nullable: true
                                        items:
                                          type: object
                                          nullable: true
                                          x-kubernetes-preserve-unknown-fields: true
                                          properties:
                                            name: {type: string, nullable: true}
                                            value: {type: string, nullable: true}
                                      path: {type: string, nullable: true}
                                      port: {nullable: true, x-kubernetes-int-or-string: true}
                                      scheme: {type: string, nullable: true}
                                  initialDelaySeconds: {type: integer, nullable: true}
                                  periodSeconds: {type: integer, nullable: true}
                                  successThreshold: {type: integer, nullable: true}
                                  tcpSocket:
                                    type: object
                                    nullable: true
                                    x-kubernetes-preserve-unknown-fields: true
                                    properties:
                                      host: {type: string, nullable: true}
                                      port: {nullable: true, x-kubernetes-int-or-string: true}
                                  terminationGracePeriodSeconds: {type: integer, nullable: true}
                                  timeoutSeconds: {type: integer, nullable: true}
                              name: {type: string}
                              ports:
                                type: array
                                nullable: true
                                items:
                                  type: object
                                  nullable: true
                                  x-kubernetes-preserve-unknown-fields: true
                                  properties:
                                    containerPort: {type: integer, nullable: true}
                                    hostIP: {type: string, nullable: true}
                                    hostPort: {type: integer, nullable: true}
                                    name: {type: string, nullable: true}
                                    protocol: {type: string, nullable: true}
                              readinessProbe:
                                type: object
                                nullable: true
                                x-kubernetes-preserve-unknown-fields: true
                                properties:
                                  exec:
                                    type: object
                                    nullable: true
                                    x-kubernetes-preserve-unknown-fields: true
                                    properties:
                                      command: {type: array, nullable: true, items: {type: string, nullable: true}}
                                  failureThreshold: {type: integer, nullable: true}
                                  grpc:
                                    type: object
                                    nullable: true
                                    x-kubernetes-preserve-unknown-fields: true
                                    properties:
                                      port: {type: integer, nullable: true}
                                      service: {type: string, nullable: true}
                                  httpGet:
                                    type: object
                                    nullable: true
                                    x-kubernetes-preserve-unknown-fields: true
                                    properties:
                                      host: {type: string, nullable: true}
                                      httpHeaders:
                                        type: array
                                        nullable: true
                                        items:
                                          type: object
                                          nullable: true
                                          x-kubernetes-preserve-unknown-fields: true
                                          properties:
                                            name: {type: string, nullable: true}
                                            value: {type: string, nullable: true}
                                      path: {type: string, nullable: true}
                                      port: {nullable: true, x-kubernetes-int-or-string: true}
                                      scheme: {type: string, nullable: true}
                                  initialDelaySeconds: {type: integer, nullable: true}
                                  periodSeconds: {type: integer, nullable: true}
                                  successThreshold: {type: integer, nullable: true}
                                  tcpSocket:
                                    type: object
                                    nullable: true
                                    x-kubernetes-preserve-unknown-fields: true
                                    properties:
                                      host: {type: string, nullable: true}
                                      port: {nullable: true, x-kubernetes-int-or-string: true}
                                  terminationGracePeriodSeconds: {type: integer, nullable: true}
                                  timeoutSeconds: {type: integer, nullable: true}
                              resizePolicy:
                                type: array
                                nullable: true
                                items:
                                  type: object
                                  nullable: true
                                  x-kubernetes-preserve-unknown-fields: true
                                  properties:
                                    resourceName: {type: string, nullable: true}
                                    restartPolicy: {type: string, nullable: true}
                              resources:
                                type: object
                                nullable: true
                                x-kubernetes-preserve-unknown-fields: true
                                properties:
                                  claims:
                                    type: array
                                    nullable: true
                                    items:
                                      type: object
                                      nullable: true
                                      x-kubernetes-preserve-unknown-fields: true
                                      properties:
                                        name: {type: string, nullable: true}
                                        request: {type: string, nullable: true}
                                  limits: {type: object, nullable: true, additionalProperties: {nullable: true, x-kubernetes-preserve-unknown-fields: true}}
                                  requests: {type: object, nullable: true, additionalProperties: {nullable: true, x-kubernetes-preserve-unknown-fields: true}}
                              restartPolicy: {type: string, nullable: true}
                              restartPolicyRules:
                                type: array
                                nullable: true
                                items:
                                  type: object
                                  nullable: true
                                  x-kubernetes-preserve-unknown-fields: true
                                  properties:
                                    action: {type: string, nullable: true}
                                    exitCodes:
                                      type: object
                                      nullable: true
                                      x-kubernetes-preserve-unknown-fields: true
                                      properties:
                                        operator: {type: string, nullable: true}
                                        values: {type: array, nullable: true, items: {type: integer, nullable: true}}
                              securityContext:
                                type: object
                                nullable: true
                                x-kubernetes-preserve-unknown-fields: true
                                properties:
                                  allowPrivilegeEscalation: {type: boolean, nullable: true}
                                  appArmorProfile:
                                    type: object
                                    nullable: true
                                    x-kubernetes-preserve-unknown-fields: true
                                    properties:
                                      localhostProfile: {type: string, nullable: true}
                                      type: {type: string, nullable: true}
                                  capabilities:
                                    type: object
                                    nullable: true
                                    x-kubernetes-preserve-unknown-fields: true
                                    properties:
                                      add: {type: array, nullable: true, items: {type: string, nullable: true}}
                                      drop: {type: array, nullable: true, items: {type: string, nullable: true}}
                                  privileged: {type: boolean, nullable: true}
                                  procMount: {type: string, nullable: true}
                                  readOnlyRootFilesystem: {type: boolean, nullable: true}
                                  runAsGroup: {type: integer, nullable: true}
                                  runAsNonRoot: {type: boolean, nullable: true}
                                  runAsUser: {type: integer, nullable: true}
                                  seLinuxOptions:
                                    type: object
                                    nullable: true
                                    x-kubernetes-preserve-unknown-fields: true
                                    properties:
                                      level: {type: string, nullable: true}
                                      role: {type: string, nullable: true}
                                      type: {type: string, nullable: true}
                                      user: {type: string, nullable: true}
                                  seccompProfile:
                                    type: object
                                    nullable: true
                                    x-kubernetes-preserve-unknown-fields: true
                                    properties:
                                      localhostProfile: {type: string, nullable: true}
                                      type: {type: string, nullable: true}
                                  windowsOptions:
                                    type: object
                                    nullable: true
                                    x-kubernetes-preserve-unknown-fields: true
                                    properties:
                                      gmsaCredentialSpec: {type: string, nullable: true}
                                      gmsaCredentialSpecName: {type: string, nullable: true}
                                      hostProcess: {type: boolean, nullable: true}
                                      runAsUserName: {type: string, nullable: true}
                              startupProbe:
                                type: object
                                nullable: true
                                x-kubernetes-preserve-unknown-fields: true
                                properties:
                                  exec:
                                    type: object
                                    nullable: true
                                    x-kubernetes-preserve-unknown-fields: true
                                    properties:
                                      command: {type: array, nullable: true, items: {type: string, nullable: true}}
                                  failureThreshold: {type: integer, nullable: true}
                                  grpc:
                                    type: object
                                    nullable: true
                                    x-kubernetes-preserve-unknown-fields: true
                                    properties:
                                      port: {type: integer, nullable: true}
                                      service: {type: string, nullable: true}
                                  httpGet:
                                    type: object
                                    nullable: true
                                    x-kubernetes-preserve-unknown-fields: true
                                    properties:
                                      host: {type: string, nullable: true}
                                      httpHeaders:
                                        type: array
                                        nullable: true
                                        items:
                                          type: object
                                          nullable: true
                                          x-kubernetes-preserve-unknown-fields: true
                                          properties:
                                            name: {type: string, nullable: true}
                                            value: {type: string, nullable: true}
                                      path: {type: string, nullable: true}
                                      port: {nullable: true, x-kubernetes-int-or-string: true}
                                      scheme: {type: string, nullable: true}
                                  initialDelaySeconds: {type: integer, nullable: true}
                                  periodSeconds: {type: integer, nullable: true}
                                  successThreshold: {type: integer, nullable: true}
                                  tcpSocket:
                                    type: object
                                    nullable: true
                                    x-kubernetes-preserve-unknown-fields: true
                                    properties:
                                      host: {type: string, nullable: true}
                                      port: {nullable: true, x-kubernetes-int-or-string: true}
                                  terminationGracePeriodSeconds: {type: integer, nullable: true}
                                  timeoutSeconds: {type: integer, nullable: true}
                              stdin: {type: boolean, nullable: true}
                              stdinOnce: {type: boolean, nullable: true}
                              terminationMessagePath: {type: string, nullable: true}
                              terminationMessagePolicy: {type: string, nullable: true}
                              tty: {type: boolean, nullable: true}
                              volumeDevices:
                                type: array
                                nullable: true
                                x-kubernetes-list-type: map
                                x-kubernetes-list-map-keys: [devicePath]
                                items:
                                  required: [devicePath]
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                  properties:
                                    devicePath: {type: string}
                                    name: {type: string, nullable: true}
                              volumeMounts:
                                type: array
                                nullable: true
                                x-kubernetes-list-type: map
                                x-kubernetes-list-map-keys: [mountPath]
                                items:
                                  required: [mountPath]
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                  properties:
                                    mountPath: {type: string}
                                    mountPropagation: {type: string, nullable: true}
                                    name: {type: string, nullable: true}
                                    readOnly: {type: boolean, nullable: true}
                                    recursiveReadOnly: {type: string, nullable: true}
                                    subPath: {type: string, nullable: true}
                                    subPathExpr: {type: string, nullable: true}
                              workingDir: {type: string, nullable: true}
                        dnsConfig:
                          type: object
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                          properties:
                            nameservers: {type: array, nullable: true, items: {type: string, nullable: true}}
                            options:
                              type: array
                              nullable: true
                              items:
                                type: object
                                nullable: true
                                x-kubernetes-preserve-unknown-fields: true
                                properties:
                                  name: {type: string, nullable: true}
                                  value: {type: string, nullable: true}
                            searches: {type: array, nullable: true, items: {type: string, nullable: true}}
                        dnsPolicy: {type: string, nullable: true}
                        enableServiceLinks: {type: boolean, nullable: true}
                        hostAliases:
                          type: array
                          nullable: true
                          items:
                            type: object
                            nullable: true
                            x-kubernetes-preserve-unknown-fields: true
                            properties:
                              hostnames: {type: array, nullable: true, items: {type: string, nullable: true}}
                              ip: {type: string, nullable: true}
                        hostIPC: {type: boolean, nullable: true}
                        hostNetwork: {type: boolean, nullable: true}
                        hostPID: {type: boolean, nullable: true}
                        hostUsers: {type: boolean, nullable: true}
                        hostname: {type: string, nullable: true}
                        hostnameOverride: {type: string, nullable: true}
                        imagePullSecrets:
                          type: array
                          nullable: true
                          items:
                            type: object
                            nullable: true
                            x-kubernetes-preserve-unknown-fields: true
                            properties:
                              name: {type: string, nullable: true}
                        initContainers:
                          type: array
                          nullable: true
                          x-kubernetes-list-type: map
                          x-kubernetes-list-map-keys: [name]
                          items:
                            required: [name]
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                            properties:
                              args: {type: array, nullable: true, items: {type: string, nullable: true}}
                              command: {type: array, nullable: true, items: {type: string, nullable: true}}
                              env:
                                type: array
                                nullable: true
                                items:
                                  type: object
                                  nullable: true
                                  x-kubernetes-preserve-unknown-fields: true
                                  properties:
                                    name: {type: string, nullable: true}
                                    value: {type: string, nullable: true}
                                    valueFrom:
                                      type: object
                                      nullable: true
                                      x-kubernetes-preserve-unknown-fields: true
                                      properties:
                                        configMapKeyRef:
                                          type: object
                                          nullable: true
                                          x-kubernetes-preserve-unknown-fields: true
                                          properties:
                                            key: {type: string, nullable: true}
                                            name: {type: string, nullable: true}
                                            optional: {type: boolean, nullable: true}
                                        fieldRef:
                                          type: object
                                          nullable: true
                                          x-kubernetes-preserve-unknown-fields: true
                                          properties:
                                            apiVersion: {type: string, nullable: true}
                                            fieldPath: {type: string, nullable: true}
                                        fileKeyRef:
                                          type: object
                                          nullable: true
                                          x-kubernetes-preserve-unknown-fields: true
                                          properties:
                                            key: {type: string, nullable: true}
                                            optional: {type: boolean, nullable: true}
                                            path: {type: string, nullable: true}
                                            volumeName: {type: string, nullable: true}
                                        resourceFieldRef:
                                          type: object
                                          nullable: true
                                          x-kubernetes-preserve-unknown-fields: true
                                          properties:
                                            containerName: {type: string, nullable: true}
                                            divisor: {nullable: true, x-kubernetes-preserve-unknown-fields: true}
                                            resource: {type: string, nullable: true}
                                        secretKeyRef:
                                          type: object
                                          nullable: true
                                          x-kubernetes-preserve-unknown-fields: true
                                          properties:
                                            key: {type: string, nullable: true}
                                            name: {type: string, nullable: true}
                                            optional: {type: boolean, nullable: true}
                              envFrom:
                                type: array
                                nullable: true
                                items:
                                  type: object
                                  nullable: true
                                  x-kubernetes-preserve-unknown-fields: true
                                  properties:
                                    configMapRef:
                                      type: object
                                      nullable: true
                                      x-kubernetes-preserve-unknown-fields: true
                                      properties:
                                        name: {type: string, nullable: true}
                                        optional: {type: boolean, nullable: true}
                                    prefix: {type: string, nullable: true}
                                    secretRef:
                                      type: object
                                      nullable: true
                                      x-kubernetes-preserve-unknown-fields: true
                                      properties:
                                        name: {type: string, nullable: true}
                                        optional: {type: boolean, nullable: true}
                              image: {type: string, nullable: true}
                              imagePullPolicy: {type: string, nullable: true}
                              lifecycle:
                                type: object
                                nullable: true
                                x-kubernetes-preserve-unknown-fields: true
                                properties:
                                  postStart:
                                    type: object
                                    nullable: true
                                    x-kubernetes-preserve-unknown-fields: true
                                    properties:
                                      exec:
                                        type: object
                                        nullable: true
                                        x-kubernetes-preserve-unknown-fields: true
                                        properties:
                                          command: {type: array, nullable: true, items: {type: string, nullable: true}}
                                      httpGet:
                                        type: object
                                        nullable: true
                                        x-kubernetes-preserve-unknown-fields: true
                                        properties:
                                          host: {type: string, nullable: true}
                                          httpHeaders:
                                            type: array
                                            nullable: true
                                            items:
                                              type: object
                                              nullable: true
                                              x-kubernetes-preserve-unknown-fields: true
                                              properties:
                                                name: {type: string, nullable: true}
                                                value: {type: string, nullable: true}
                                          path: {type: string, nullable: true}
                                          port: {nullable: true, x-kubernetes-int-or-string: true}
                                          scheme: {type: string, nullable: true}
                                      sleep:
                                        type: object
                                        nullable: true
                                        x-kubernetes-preserve-unknown-fields: true
                                        properties:
                                          seconds: {type: integer, nullable: true}
                                      tcpSocket:
                                        type: object
                                        nullable: true
                                        x-kubernetes-preserve-unknown-fields: true
                                        properties:
                                          host: {type: string, nullable: true}
                                          port: {nullable: true, x-kubernetes-int-or-string: true}
                                  preStop:
                                    type: object
                                    nullable: true
                                    x-kubernetes-preserve-unknown-fields: true
                                    properties:
                                      exec:
                                        type: object
                                        nullable: true
                                        x-kubernetes-preserve-unknown-fields: true
                                        properties:
                                          command: {type: array, nullable: true, items: {type: string, nullable: true}}
                                      httpGet:
                                        type: object
                                        nullable: true
                                        x-kubernetes-preserve-unknown-fields: true
                                        properties:
                                          host: {type: string, nullable: true}
                                          httpHeaders:
                                            type: array
                                            nullable: true
                                            items:
                                              type: object
                                              nullable: true
                                              x-kubernetes-preserve-unknown-fields: true
                                              properties:
                                                name: {type: string, nullable: true}
                                                value: {type: string, nullable: true}
                                          path: {type: string, nullable: true}
                                          port: {nullable: true, x-kubernetes-int-or-string: true}
                                          scheme: {type: string, nullable: true}
                                      sleep:
                                        type: object
                                        nullable: true
                                        x-kubernetes-preserve-unknown-fields: true
                                        properties:
                                          seconds: {type: integer, nullable: true}
                                      tcpSocket:
                                        type: object
                                        nullable: true
                                        x-kubernetes-preserve-unknown-fields: true
                                        properties:
                                          host: {type: string, nullable: true}
                                          port: {nullable: true, x-kubernetes-int-or-string: true}
                                  stopSignal: {type: string, nullable: true}
                              livenessProbe:
                                type: object
                                nullable: true
                                x-kubernetes-preserve-unknown-fields: true
                                properties:
                                  exec:
                                    type: object
                                    nullable: true
                                    x-kubernetes-preserve-unknown-fields: true
                                    properties:
                                      command: {type: array, nullable: true, items: {type: string, nullable: true}}
                                  failureThreshold: {type: integer, nullable: true}
                                  grpc:
                                    type: object
                                    nullable: true
                                    x-kubernetes-preserve-unknown-fields: true
                                    properties:
                                      port: {type: integer, nullable: true}
                                      service: {type: string, nullable: true}
                                  httpGet:
                                    type: object
                                    nullable: true
                                    x-kubernetes-preserve-unknown-fields: true
                                    properties:
                                      host: {type: string, nullable: true}
                                      httpHeaders:
                                        type: array
                                        nullable: true
                                        items:
                                          type: object
                                          nullable: true
                                          x-kubernetes-preserve-unknown-fields: true
                                          properties:
                                            name: {type: string, nullable: true}
                                            value: {type: string, nullable: true}
                                      path: {type: string, nullable: true}
                                      port: {nullable: true, x-kubernetes-int-or-string: true}
                                      scheme: {type: string, nullable: true}
                                  initialDelaySeconds: {type: integer, nullable: true}
                                  periodSeconds: {type: integer, nullable: true}
                                  successThreshold: {type: integer, nullable: true}
                                  tcpSocket:
                                    type: object
                                    nullable: true
                                    x-kubernetes-preserve-unknown-fields: true
                                    properties:
                                      host: {type: string, nullable: true}
                                      port: {nullable: true, x-kubernetes-int-or-string: true}
                                  terminationGracePeriodSeconds: {type: integer, nullable: true}
                                  timeoutSeconds: {type: integer, nullable: true}
                              name: {type: string}
                              ports:
                                type: array
                                nullable: true
                                items:
                                  type: object
                                  nullable: true
                                  x-kubernetes-preserve-unknown-fields: true
                                  properties:
                                    containerPort: {type: integer, nullable: true}
                                    hostIP: {type: string, nullable: true}
                                    hostPort: {type: integer, nullable: true}
                                    name: {type: string, nullable: true}
                                    protocol: {type: string, nullable: true}
                              readinessProbe:
                                type: object
                                nullable: true
                                x-kubernetes-preserve-unknown-fields: true
                                properties:
                                  exec:
                                    type: object
                                    nullable: true
                                    x-kubernetes-preserve-unknown-fields: true
                                    properties:
                                      command: {type: array, nullable: true, items: {type: string, nullable: true}}
                                  failureThreshold: {type: integer, nullable: true}
                                  grpc:
                                    type: object
                                    nullable: true
                                    x-kubernetes-preserve-unknown-fields: true
                                    properties:
                                      port: {type: integer, nullable: true}
                                      service: {type: string, nullable: true}
                                  httpGet:
                                    type: object
                                    nullable: true
                                    x-kubernetes-preserve-unknown-fields: true
                                    properties:
                                      host: {type: string, nullable: true}
                                      httpHeaders:
                                        type: array
                                        nullable: true
                                        items:
                                          type: object
                                          nullable: true
                                          x-kubernetes-preserve-unknown-fields: true
                                          properties:
                                            name: {type: string, nullable: true}
                                            value: {type: string, nullable: true}
                                      path: {type: string, nullable: true}
                                      port: {nullable: true, x-kubernetes-int-or-string: true}
                                      scheme: {type: string, nullable: true}
                                  initialDelaySeconds: {type: integer, nullable: true}
                                  periodSeconds: {type: integer, nullable: true}
                                  successThreshold: {type: integer, nullable: true}
                                  tcpSocket:
                                    type: object
                                    nullable: true
                                    x-kubernetes-preserve-unknown-fields: true
                                    properties:
                                      host: {type: string, nullable: true}
                                      port: {nullable: true, x-kubernetes-int-or-string: true}
                                  terminationGracePeriodSeconds: {type: integer, nullable: true}
                                  timeoutSeconds: {type: integer, nullable: true}
                              resizePolicy:
                                type: array
                                nullable: true
                                items:
                                  type: object
                                  nullable: true
                                  x-kubernetes-preserve-unknown-fields: true
                                  properties:
                                    resourceName: {type: string, nullable: true}
                                    restartPolicy: {type: string, nullable: true}
                              resources:
                                type: object
                                nullable: true
                                x-kubernetes-preserve-unknown-fields: true
                                properties:
                                  claims:
                                    type: array
                                    nullable: true
                                    items:
                                      type: object
                                      nullable: true
                                      x-kubernetes-preserve-unknown-fields: true
                                      properties:
                                        name: {type: string, nullable: true}
                                        request: {type: string, nullable: true}
                                  limits: {type: object, nullable: true, additionalProperties: {nullable: true, x-kubernetes-preserve-unknown-fields: true}}
                                  requests: {type: object, nullable: true, additionalProperties: {nullable: true, x-kubernetes-preserve-unknown-fields: true}}
                              restartPolicy: {type: string, nullable: true}
                              restartPolicyRules:
                                type: array
                                nullable: true
                                items:
                                  type: object
                                  nullable: true
                                  x-kubernetes-preserve-unknown-fields: true
                                  properties:
                                    action: {type: string, nullable: true}
                                    exitCodes:
                                      type: object
                                      nullable: true
                                      x-kubernetes-preserve-unknown-fields: true
                                      properties:
                                        operator: {type: string, nullable: true}
                                        values: {type: array, nullable: true, items: {type: integer, nullable: true}}
                              securityContext:
                                type: object
                                nullable: true
                                x-kubernetes-preserve-unknown-fields: true
                                properties:
                                  allowPrivilegeEscalation: {type: boolean, nullable: true}
                                  appArmorProfile:
                                    type: object
                                    nullable: true
                                    x-kubernetes-preserve-unknown-fields: true
                                    properties:
                                      localhostProfile: {type: string, nullable: true}
                                      type: {type: string, nullable: true}
                                  capabilities:
                                    type: object
                                    nullable: true
                                    x-kubernetes-preserve-unknown-fields: true
                                    properties:
                                      add: {type: array, nullable: true, items: {type: string, nullable: true}}
                                      drop: {type: array, nullable: true, items: {type: string, nullable: true}}
                                  privileged: {type: boolean, nullable: true}
                                  procMount: {type: string, nullable: true}
                                  readOnlyRootFilesystem: {type: boolean, nullable: true}
                                  runAsGroup: {type: integer, nullable: true}
                                  runAsNonRoot: {type: boolean, nullable: true}
                                  runAsUser: {type: integer, nullable: true}
                                  seLinuxOptions:
                                    type: object
                                    nullable: true
                                    x-kubernetes-preserve-unknown-fields: true
                                    properties:
                                      level: {type: string, nullable: true}
                                      role: {type: string, nullable: true}
                                      type: {type: string, nullable: true}
                                      user: {type: string, nullable: true}
                                  seccompProfile:
                                    type: object
                                    nullable: true
                                    x-kubernetes-preserve-unknown-fields: true
                                    properties:
                                      localhostProfile: {type: string, nullable: true}
                                      type: {type: string, nullable: true}
                                  windowsOptions:
                                    type: object
                                    nullable: true
                                    x-kubernetes-preserve-unknown-fields: true
                                    properties:
                                      gmsaCredentialSpec: {type: string, nullable: true}
                                      gmsaCredentialSpecName: {type: string, nullable: true}
                                      hostProcess: {type: boolean, nullable: true}
                                      runAsUserName: {type: string, nullable: true}
                              startupProbe:
                                type: object
                                nullable: true
                                x-kubernetes-preserve-unknown-fields: true
                                properties:
                                  exec:
                                    type: object
                                    nullable: true
                                    x-kubernetes-preserve-unknown-fields: true
                                    properties:
                                      command: {type: array, nullable: true, items: {type: string, nullable: true}}
                                  failureThreshold: {type: integer, nullable: true}
                                  grpc:
                                    type: object
                                    nullable: true
                                    x-kubernetes-preserve-unknown-fields: true
                                    properties:
                                      port: {type: integer, nullable: true}
                                      service: {type: string, nullable: true}
                                  httpGet:
                                    type: object
                                    nullable: true
                                    x-kubernetes-preserve-unknown-fields: true
                                    properties:
                                      host: {type: string, nullable: true}
                                      httpHeaders:
                                        type: array
                                        nullable: true
                                        items:
                                          type: object
                                          nullable: true
                                          x-kubernetes-preserve-unknown-fields: true
                                          properties:
                                            name: {type: string, nullable: true}
                                            value: {type: string, nullable: true}
                                      path: {type: string, nullable: true}
                                      port: {nullable: true, x-kubernetes-int-or-string: true}
                                      scheme: {type: string, nullable: true}
                                  initialDelaySeconds: {type: integer, nullable: true}
                                  periodSeconds: {type: integer, nullable: true}
                                  successThreshold: {type: integer, nullable: true}
                                  tcpSocket:
                                    type: object
                                    nullable: true
                                    x-kubernetes-preserve-unknown-fields: true
                                    properties:
                                      host: {type: string, nullable: true}
                                      port: {nullable: true, x-kubernetes-int-or-string: true}
                                  terminationGracePeriodSeconds: {type: integer, nullable: true}
                                  timeoutSeconds: {type: integer, nullable: true}
                              stdin: {type: boolean, nullable: true}
                              stdinOnce: {type: boolean, nullable: true}
                              terminationMessagePath: {type: string, nullable: true}
                              terminationMessagePolicy: {type: string, nullable: true}
                              tty: {type: boolean, nullable: true}
                              volumeDevices:
                                type: array
                                nullable: true
                                x-kubernetes-list-type: map
                                x-kubernetes-list-map-keys: [devicePath]
                                items:
                                  required: [devicePath]
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                  properties:
                                    devicePath: {type: string}
                                    name: {type: string, nullable: true}
                              volumeMounts:
                                type: array
                                nullable: true
                                x-kubernetes-list-type: map
                                x-kubernetes-list-map-keys: [mountPath]
                                items:
                                  required: [mountPath]
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                  properties:
                                    mountPath: {type: string}
                                    mountPropagation: {type: string, nullable: true}
                                    name: {type: string, nullable: true}
                                    readOnly: {type: boolean, nullable: true}
                                    recursiveReadOnly: {type: string, nullable: true}
                                    subPath: {type: string, nullable: true}
                                    subPathExpr: {type: string, nullable: true}
                              workingDir: {type: string, nullable: true}
                        nodeName: {type: string, nullable: true}
                        nodeSelector: {type: object, nullable: true, additionalProperties: {type: string, nullable: true}}
                        os:
                          type: object
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                          properties:
                            name: {type: string, nullable: true}
                        overhead: {type: object, nullable: true, additionalProperties: {nullable: true, x-kubernetes-preserve-unknown-fields: true}}
                        preemptionPolicy: {type: string, nullable: true}
                        priority: {type: integer, nullable: true}
                        priorityClassName: {type: string, nullable: true}
                        readinessGates:
                          type: array
                          nullable: true
                          items:
                            type: object
                            nullable: true
                            x-kubernetes-preserve-unknown-fields: true
                            properties:
                              conditionType: {type: string, nullable: true}
                        resourceClaims:
                          type: array
                          nullable: true
                          x-kubernetes-list-type: map
                          x-kubernetes-list-map-keys: [name]
                          items:
                            required: [name]
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                            properties:
                              name: {type: string}
                              resourceClaimName: {type: string, nullable: true}
                              resourceClaimTemplateName: {type: string, nullable: true}
                        resources:
                          type: object
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                          properties:
                            claims:
                              type: array
                              nullable: true
                              items:
                                type: object
                                nullable: true
                                x-kubernetes-preserve-unknown-fields: true
                                properties:
                                  name: {type: string, nullable: true}
                                  request: {type: string, nullable: true}
                            limits: {type: object, nullable: true, additionalProperties: {nullable: true, x-kubernetes-preserve-unknown-fields: true}}
                            requests: {type: object, nullable: true, additionalProperties: {nullable: true, x-kubernetes-preserve-unknown-fields: true}}
                        runtimeClassName: {type: string, nullable: true}
                        schedulerName: {type: string, nullable: true}
                        schedulingGates:
                          type: array
                          nullable: true
                          x-kubernetes-list-type: map
                          x-kubernetes-list-map-keys: [name]
                          items:
                            required: [name]
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                            properties:
                              name: {type: string}
                        securityContext:
                          type: object
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                          properties:
                            appArmorProfile:
                              type: object
                              nullable: true
                              x-kubernetes-preserve-unknown-fields: true
                              properties:
                                localhostProfile: {type: string, nullable: true}
                                type: {type: string, nullable: true}
                            fsGroup: {type: integer, nullable: true}
                            fsGroupChangePolicy: {type: string, nullable: true}
                            runAsGroup: {type: integer, nullable: true}
                            runAsNonRoot: {type: boolean, nullable: true}
                            runAsUser: {type: integer, nullable: true}
                            seLinuxChangePolicy: {type: string, nullable: true}
                            seLinuxOptions:
                              type: object
                              nullable: true
                              x-kubernetes-preserve-unknown-fields: true
                              properties:
                                level: {type: string, nullable: true}
                                role: {type: string, nullable: true}
                                type: {type: string, nullable: true}
                                user: {type: string, nullable: true}
                            seccompProfile:
                              type: object
                              nullable: true
                              x-kubernetes-preserve-unknown-fields: true
                              properties:
                                localhostProfile: {type: string, nullable: true}
                                type: {type: string, nullable: true}
                            supplementalGroups: {type: array, nullable: true, items: {type: integer, nullable: true}}
                            supplementalGroupsPolicy: {type: string, nullable: true}
                            sysctls:
                              type: array
                              nullable: true
                              items:
                                type: object
                                nullable: true
                                x-kubernetes-preserve-unknown-fields: true
                                properties:
                                  name: {type: string, nullable: true}
                                  value: {type: string, nullable: true}
                            windowsOptions:
                              type: object
                              nullable: true
                              x-kubernetes-preserve-unknown-fields: true
                              properties:
                                gmsaCredentialSpec: {type: string, nullable: true}
                                gmsaCredentialSpecName: {type: string, nullable: true}
                                hostProcess: {type: boolean, nullable: true}
                                runAsUserName: {type: string, nullable: true}
                        serviceAccount: {type: string, nullable: true}
                        serviceAccountName: {type: string, nullable: true}
                        setHostnameAsFQDN: {type: boolean, nullable: true}
                        shareProcessNamespace: {type: boolean, nullable: true}
                        subdomain: {type: string, nullable: true}
                        terminationGracePeriodSeconds: {type: integer, nullable: true}
                        tolerations:
                          type: array
                          nullable: true
                          items:
                            type: object
                            nullable: true
                            x-kubernetes-preserve-unknown-fields: true
                            properties:
                              effect: {type: string, nullable: true}
                              key: {type: string, nullable: true}
                              operator: {type: string, nullable: true}
                              tolerationSeconds: {type: integer, nullable: true}
                              value: {type: string, nullable: true}
                        topologySpreadConstraints:
                          type: array
                          nullable: true
                          x-kubernetes-list-type: map
                          x-kubernetes-list-map-keys: [topologyKey, whenUnsatisfiable]
                          items:
                            required: [topologyKey, whenUnsatisfiable]
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                            properties:
                              labelSelector:
                                type: object
                                nullable: true
                                x-kubernetes-preserve-unknown-fields: true
                                properties:
                                  matchExpressions:
                                    type: array
                                    nullable: true
                                    items:
                                      type: object
                                      nullable: true
                                      x-kubernetes-preserve-unknown-fields: true
                                      properties:
                                        key: {type: string, nullable: true}
                                        operator: {type: string, nullable: true}
                                        values: {type: array, nullable: true, items: {type: string, nullable: true}}
                                  matchLabels: {type: object, nullable: true, additionalProperties: {type: string, nullable: true}}
                              matchLabelKeys: {type: array, nullable: true, items: {type: string, nullable: true}}
                              maxSkew: {type: integer, nullable: true}
                              minDomains: {type: integer, nullable: true}
                              nodeAffinityPolicy: {type: string, nullable: true}
                              nodeTaintsPolicy: {type: string, nullable: true}
                              topologyKey: {type: string}
                              whenUnsatisfiable: {type: string}
                        volumes:
                          type: array
                          nullable: true
                          x-kubernetes-list-type: map
                          x-kubernetes-list-map-keys: [name]
                          items:
                            required: [name]
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                            properties:
                              awsElasticBlockStore:
                                type: object
                                nullable: true
                                x-kubernetes-preserve-unknown-fields: true
                                properties:
                                  fsType: {type: string, nullable: true}
                                  partition: {type: integer, nullable: true}
                                  readOnly: {type: boolean, nullable: true}
                                  volumeID: {type: string, nullable: true}
                              azureDisk:
                                type: object
                                nullable: true
                                x-kubernetes-preserve-unknown-fields: true
                                properties:
                                  cachingMode: {type: string, nullable: true}
                                  diskName: {type: string, nullable: true}
                                  diskURI: {type: string, nullable: true}
                                  fsType: {type: string, nullable: true}
                                  kind: {type: string, nullable: true}
                                  readOnly: {type: boolean, nullable: true}
                              azureFile:
                                type: object
                                nullable: true
                                x-kubernetes-preserve-unknown-fields: true
                                properties:
                                  readOnly: {type: boolean, nullable: true}
                                  secretName: {type: string, nullable: true}
                                  shareName: {type: string, nullable: true}
                              cephfs:
                                type: object
                                nullable: true
                                x-kubernetes-preserve-unknown-fields: true
                                properties:
                                  monitors: {type: array, nullable: true, items: {type: string, nullable: true}}
                                  path: {type: string, nullable: true}
                                  readOnly: {type: boolean, nullable: true}
                                  secretFile: {type: string, nullable: true}
                                  secretRef:
                                    type: object
                                    nullable: true
                                    x-kubernetes-preserve-unknown-fields: true
                                    properties:
                                      name: {type: string, nullable: true}
                                  user: {type: string, nullable: true}
                              cinder:
                                type: object
                                nullable: true
                                x-kubernetes-preserve-unknown-fields: true
                                properties:
                                  fsType: {type: string, nullable: true}
                                  readOnly: {type: boolean, nullable: true}
                                  secretRef:
                                    type: object
                                    nullable: true
                                    x-kubernetes-preserve-unknown-fields: true
                                    properties:
                                      name: {type: string, nullable: true}
                                  volumeID: {type: string, nullable: true}
                              configMap:
                                type: object
                                nullable: true
                                x-kubernetes-preserve-unknown-fields: true
                                properties:
                                  defaultMode: {type: integer, nullable: true}
                                  items:
                                    type: array
                                    nullable: true
                                    items:
                                      type: object
                                      nullable: true
                                      x-kubernetes-preserve-unknown-fields: true
                                      properties:
                                        key: {type: string, nullable: true}
                                        mode: {type: integer, nullable: true}
                                        path: {type: string, nullable: true}
                                  name: {type: string, nullable: true}
                                  optional: {type: boolean, nullable: true}
                              csi:
                                type: object
                                nullable: true
                                x-kubernetes-preserve-unknown-fields: true
                                properties:
                                  driver: {type: string, nullable: true}
                                  fsType: {type: string, nullable: true}
                                  nodePublishSecretRef:
                                    type: object
                                    nullable: true
                                    x-kubernetes-preserve-unknown-fields: true
                                    properties:
                                      name: {type: string, nullable: true}
                                  readOnly: {type: boolean, nullable: true}
                                  volumeAttributes: {type: object, nullable: true, additionalProperties: {type: string, nullable: true}}
                              downwardAPI:
                                type: object
                                nullable: true
                                x-kubernetes-preserve-unknown-fields: true
                                properties:
                                  defaultMode: {type: integer, nullable: true}
                                  items:
                                    type: array
                                    nullable: true
                                    items:
                                      type: object
                                      nullable: true
                                      x-kubernetes-preserve-unknown-fields: true
                                      properties:
                                        fieldRef:
                                          type: object
                                          nullable: true
                                          x-kubernetes-preserve-unknown-fields: true
                                          properties:
                                            apiVersion: {type: string, nullable: true}
                                            fieldPath: {type: string, nullable: true}
                                        mode: {type: integer, nullable: true}
                                        path: {type: string, nullable: true}
                                        resourceFieldRef:
                                          type: object
                                          nullable: true
                                          x-kubernetes-preserve-unknown-fields: true
                                          properties:
                                            containerName: {type: string, nullable: true}
                                            divisor: {nullable: true, x-kubernetes-preserve-unknown-fields: true}
                                            resource: {type: string, nullable: true}
                              emptyDir:
                                type: object
                                nullable: true
                                x-kubernetes-preserve-unknown-fields: true
                                properties:
                                  medium: {type: string, nullable: true}
                                  sizeLimit: {nullable: true, x-kubernetes-preserve-unknown-fields: true}
                              ephemeral:
                                type: object
                                nullable: true
                                x-kubernetes-preserve-unknown-fields: true
                                properties:
                                  volumeClaimTemplate:
                                    type: object
                                    nullable: true
                                    x-kubernetes-preserve-unknown-fields: true
                                    properties:
                                      metadata: {type: object, nullable: true, x-kubernetes-preserve-unknown-fields: true}
                                      spec:
                                        type: object
                                        nullable: true
                                        x-kubernetes-preserve-unknown-fields: true
                                        properties:
                                          accessModes: {type: array, nullable: true, items: {type: string, nullable: true}}
                                          dataSource:
                                            type: object
                                            nullable: true
                                            x-kubernetes-preserve-unknown-fields: true
                                            properties:
                                              apiGroup: {type: string, nullable: true}
                                              kind: {type: string, nullable: true}
                                              name: {type: string, nullable: true}
                                          dataSourceRef:
                                            type: object
                                            nullable: true
                                            x-kubernetes-preserve-unknown-fields: true
                                            properties:
                                              apiGroup: {type: string, nullable: true}
                                              kind: {type: string, nullable: true}
                                              name: {type: string, nullable: true}
                                              namespace: {type: string, nullable: true}
                                          resources:
                                            type: object
                                            nullable: true
                                            x-kubernetes-preserve-unknown-fields: true
                                            properties:
                                              limits: {type: object, nullable: true, additionalProperties: {nullable: true, x-kubernetes-preserve-unknown-fields: true}}
                                              requests: {type: object, nullable: true, additionalProperties: {nullable: true, x-kubernetes-preserve-unknown-fields: true}}
                                          selector:
                                            type: object
                                            nullable: true
                                            x-kubernetes-preserve-unknown-fields: true
                                            properties:
                                              matchExpressions:
                                                type: array
                                                nullable: true
                                                items:
                                                  type: object
                                                  nullable: true
                                                  x-kubernetes-preserve-unknown-fields: true
                                                  properties:
                                                    key: {type: string, nullable: true}
                                                    operator: {type: string, nullable: true}
                                                    values: {type: array, nullable: true, items: {type: string, nullable: true}}
                                              matchLabels: {type: object, nullable: true, additionalProperties: {type: string, nullable: true}}
                                          storageClassName: {type: string, nullable: true}
                                          volumeAttributesClassName: {type: string, nullable: true}
                                          volumeMode: {type: string, nullable: true}
                                          volumeName: {type: string, nullable: true}
                              fc:
                                type: object
                                nullable: true
                                x-kubernetes-preserve-unknown-fields: true
                                properties:
                                  fsType: {type: string, nullable: true}
                                  lun: {type: integer, nullable: true}
                                  readOnly: {type: boolean, nullable: true}
                                  targetWWNs: {type: array, nullable: true, items: {type: string, nullable: true}}
                                  wwids: {type: array, nullable: true, items: {type: string, nullable: true}}
                              flexVolume:
                                type: object
                                nullable: true
                                x-kubernetes-preserve-unknown-fields: true
                                properties:
                                  driver: {type: string, nullable: true}
                                  fsType: {type: string, nullable: true}
                                  options: {type: object, nullable: true, additionalProperties: {type: string, nullable: true}}
                                  readOnly: {type: boolean, nullable: true}
                                  secretRef:
                                    type: object
                                    nullable: true
                                    x-kubernetes-preserve-unknown-fields: true
                                    properties:
                                      name: {type: string, nullable: true}
                              flocker:
                                type: object
                                nullable: true
                                x-kubernetes-preserve-unknown-fields: true
                                properties:
                                  datasetName: {type: string, nullable: true}
                                  datasetUUID: {type: string, nullable: true}
                              gcePersistentDisk:
                                type: object
                                nullable: true
                                x-kubernetes-preserve-unknown-fields: true
                                properties:
                                  fsType: {type: string, nullable: true}
                                  partition: {type: integer, nullable: true}
                                  pdName: {type: string, nullable: true}
                                  readOnly: {type: boolean, nullable: true}
                              gitRepo:
                                type: object
                                nullable: true
                                x-kubernetes-preserve-unknown-fields: true
                                properties:
                                  directory: {type: string, nullable: true}
                                  repository: {type: string, nullable: true}
                                  revision: {type: string, nullable: true}
                              glusterfs:
                                type: object
                                nullable: true
                                x-kubernetes-preserve-unknown-fields: true
                                properties:
                                  endpoints: {type: string, nullable: true}
                                  path: {type: string, nullable: true}
                                  readOnly: {type: boolean, nullable: true}
                              hostPath:
                                type: object
                                nullable: true
                                x-kubernetes-preserve-unknown-fields: true
                                properties:
                                  path: {type: string, nullable: true}
                                  type: {type: string, nullable: true}
                              image:
                                type: object
                                nullable: true
                                x-kubernetes-preserve-unknown-fields: true
                                properties:
                                  pullPolicy: {type: string, nullable: true}
                                  reference: {type: string, nullable: true}
                              iscsi:
                                type: object
                                nullable: true
                                x-kubernetes-preserve-unknown-fields: true
                                properties:
                                  chapAuthDiscovery: {type: boolean, nullable: true}
                                  chapAuthSession: {type: boolean, nullable: true}
                                  fsType: {type: string, nullable: true}
                                  initiatorName: {type: string, nullable: true}
                                  iqn: {type: string, nullable: true}
                                  iscsiInterface: {type: string, nullable: true}
                                  lun: {type: integer, nullable: true}
                                  portals: {type: array, nullable: true, items: {type: string, nullable: true}}
                                  readOnly: {type: boolean, nullable: true}
                                  secretRef:
                                    type: object
                                    nullable: true
                                    x-kubernetes-preserve-unknown-fields: true
                                    properties:
                                      name: {type: string, nullable: true}
                                  targetPortal: {type: string, nullable: true}
                              name: {type: string}
                              nfs:
                                type: object
                                nullable: true
                                x-kubernetes-preserve-unknown-fields: true
                                properties:
                                  path: {type: string, nullable: true}
                                  readOnly: {type: boolean, nullable: true}
                                  server: {type: string, nullable: true}
                              persistentVolumeClaim:
                                type: object
                                nullable: true
                                x-kubernetes-preserve-unknown-fields: true
                                properties:
                                  claimName: {type: string, nullable: true}
                                  readOnly: {type: boolean, nullable: true}
                              photonPersistentDisk:
                                type: object
                                nullable: true
                                x-kubernetes-preserve-unknown-fields: true
                                properties:
                                  fsType: {type: string, nullable: true}
                                  pdID: {type: string, nullable: true}
                              portworxVolume:
                                type: object
                                nullable: true
                                x-kubernetes-preserve-unknown-fields: true
                                properties:
                                  fsType: {type: string, nullable: true}
                                  readOnly: {type: boolean, nullable: true}
                                  volumeID: {type: string, nullable: true}
                              projected:
                                type: object
                                nullable: true
                                x-kubernetes-preserve-unknown-fields: true
                                properties:
                                  defaultMode: {type: integer, nullable: true}
                                  sources:
                                    type: array
                                    nullable: true
                                    items:
                                      type: object
                                      nullable: true
                                      x-kubernetes-preserve-unknown-fields: true
                                      properties:
                                        clusterTrustBundle:
                                          type: object
                                          nullable: true
                                          x-kubernetes-preserve-unknown-fields: true
                                          properties:
                                            labelSelector:
                                              type: object
                                              nullable: true
                                              x-kubernetes-preserve-unknown-fields: true
                                              properties:
                                                matchExpressions:
                                                  type: array
                                                  nullable: true
                                                  items:
                                                    type: object
                                                    nullable: true
                                                    x-kubernetes-preserve-unknown-fields: true
                                                    properties:
                                                      key: {type: string, nullable: true}
                                                      operator: {type: string, nullable: true}
                                                      values: {type: array, nullable: true, items: {type: string, nullable: true}}
                                                matchLabels: {type: object, nullable: true, additionalProperties: {type: string, nullable: true}}
                                            name: {type: string, nullable: true}
                                            optional: {type: boolean, nullable: true}
                                            path: {type: string, nullable: true}
                                            signerName: {type: string, nullable: true}
                                        configMap:
                                          type: object
                                          nullable: true
                                          x-kubernetes-preserve-unknown-fields: true
                                          properties:
                                            items:
                                              type: array
                                              nullable: true
                                              items:
                                                type: object
                                                nullable: true
                                                x-kubernetes-preserve-unknown-fields: true
                                                properties:
                                                  key: {type: string, nullable: true}
                                                  mode: {type: integer, nullable: true}
                                                  path: {type: string, nullable: true}
                                            name: {type: string, nullable: true}
                                            optional: {type: boolean, nullable: true}
                                        downwardAPI:
                                          type: object
                                          nullable: true
                                          x-kubernetes-preserve-unknown-fields: true
                                          properties:
                                            items:
                                              type: array
                                              nullable: true
                                              items:
                                                type: object
                                                nullable: true
                                                x-kubernetes-preserve-unknown-fields: true
                                                properties:
                                                  fieldRef:
                                                    type: object
                                                    nullable: true
                                                    x-kubernetes-preserve-unknown-fields: true
                                                    properties:
                                                      apiVersion: {type: string, nullable: true}
                                                      fieldPath: {type: string, nullable: true}
                                                  mode: {type: integer, nullable: true}
                                                  path: {type: string, nullable: true}
                                                  resourceFieldRef:
                                                    type: object
                                                    nullable: true
                                                    x-kubernetes-preserve-unknown-fields: true
                                                    properties:
                                                      containerName: {type: string, nullable: true}
                                                      divisor: {nullable: true, x-kubernetes-preserve-unknown-fields: true}
                                                      resource: {type: string, nullable: true}
                                        podCertificate:
                                          type: object
                                          nullable: true
                                          x-kubernetes-preserve-unknown-fields: true
                                          properties:
                                            certificateChainPath: {type: string, nullable: true}
                                            credentialBundlePath: {type: string, nullable: true}
                                            keyPath: {type: string, nullable: true}
                                            keyType: {type: string, nullable: true}
                                            maxExpirationSeconds: {type: integer, nullable: true}
                                            signerName: {type: string, nullable: true}
                                        secret:
                                          type: object
                                          nullable: true
                                          x-kubernetes-preserve-unknown-fields: true
                                          properties:
                                            items:
                                              type: array
                                              nullable: true
                                              items:
                                                type: object
                                                nullable: true
                                                x-kubernetes-preserve-unknown-fields: true
                                                properties:
                                                  key: {type: string, nullable: true}
                                                  mode: {type: integer, nullable: true}
                                                  path: {type: string, nullable: true}
                                            name: {type: string, nullable: true}
                                            optional: {type: boolean, nullable: true}
                                        serviceAccountToken:
                                          type: object
                                          nullable: true
                                          x-kubernetes-preserve-unknown-fields: true
                                          properties:
                                            audience: {type: string, nullable: true}
                                            expirationSeconds: {type: integer, nullable: true}
                                            path: {type: string, nullable: true}
                              quobyte:
                                type: object
                                nullable: true
                                x-kubernetes-preserve-unknown-fields: true
                                properties:
                                  group: {type: string, nullable: true}
                                  readOnly: {type: boolean, nullable: true}
                                  registry: {type: string, nullable: true}
                                  tenant: {type: string, nullable: true}
                                  user: {type: string, nullable: true}
                                  volume: {type: string, nullable: true}
                              rbd:
                                type: object
                                nullable: true
                                x-kubernetes-preserve-unknown-fields: true
                                properties:
                                  fsType: {type: string, nullable: true}
                                  image: {type: string, nullable: true}
                                  keyring: {type: string, nullable: true}
                                  monitors: {type: array, nullable: true, items: {type: string, nullable: true}}
                                  pool: {type: string, nullable: true}
                                  readOnly: {type: boolean, nullable: true}
                                  secretRef:
                                    type: object
                                    nullable: true
                                    x-kubernetes-preserve-unknown-fields: true
                                    properties:
                                      name: {type: string, nullable: true}
                                  user: {type: string, nullable: true}
                              scaleIO:
                                type: object
                                nullable: true
                                x-kubernetes-preserve-unknown-fields: true
                                properties:
                                  fsType: {type: string, nullable: true}
                                  gateway: {type: string, nullable: true}
                                  protectionDomain: {type: string, nullable: true}
                                  readOnly: {type: boolean, nullable: true}
                                  secretRef:
                                    type: object
                                    nullable: true
                                    x-kubernetes-preserve-unknown-fields: true
                                    properties:
                                      name: {type: string, nullable: true}
                                  sslEnabled: {type: boolean, nullable: true}
                                  storageMode: {type: string, nullable: true}
                                  storagePool: {type: string, nullable: true}
                                  system: {type: string, nullable: true}
                                  volumeName: {type: string, nullable: true}
                              secret:
                                type: object
                                nullable: true
                                x-kubernetes-preserve-unknown-fields: true
                                properties:
                                  defaultMode: {type: integer, nullable: true}
                                  items:
                                    type: array
                                    nullable: true
                                    items:
                                      type: object
                                      nullable: true
                                      x-kubernetes-preserve-unknown-fields: true
                                      properties:
                                        key: {type: string, nullable: true}
                                        mode: {type: integer, nullable: true}
                                        path: {type: string, nullable: true}
                                  optional: {type: boolean, nullable: true}
                                  secretName: {type: string, nullable: true}
                              storageos:
                                type: object
                                nullable: true
                                x-kubernetes-preserve-unknown-fields: true
                                properties:
                                  fsType: {type: string, nullable: true}
                                  readOnly: {type: boolean, nullable: true}
                                  secretRef:
                                    type: object
                                    nullable: true
                                    x-kubernetes-preserve-unknown-fields: true
                                    properties:
                                      name: {type: string, nullable: true}
                                  volumeName: {type: string, nullable: true}
                                  volumeNamespace: {type: string, nullable: true}
                              vsphereVolume:
                                type: object
                                nullable: true
                                x-kubernetes-preserve-unknown-fields: true
                                properties:
                                  fsType: {type: string, nullable: true}
                                  storagePolicyID: {type: string, nullable: true}
                                  storagePolicyName: {type: string, nullable: true}
                                  volumePath: {type: string, nullable: true}
                        # End mark.
            status:
              type: object
              # Helm and Flux take an object with no status for one that is ready.
              default: {observedGeneration: 0}
              properties:
                observedGeneration: {type: integer, format: int64}
                selector: {type: string}
                updateRevision: {type: string, description: The template's signature.}
                currentRevision: {type: string, description: The last revision that every pod completed.}
                checkSum: {type: string, description: The signature of the spec and labels.}
                replicas: {type: integer, description: Active pods that are not leaving.}
                allocatedReplicas: {type: integer, description: Those with a node.}
                readyReplicas: {type: integer}
                availableReplicas: {type: integer}
                unavailableReplicas: {type: integer}
                updatedReplicas: {type: integer, description: Pods verified at updateRevision.}
                completeReplicas: {type: integer, description: Those available with no update ordered.}
                releasingReplicas: {type: integer, description: Pods that are draining or terminating.}
                workers: {type: integer, description: Every owned pod.}
                versionCount: {type: integer}
                unassignedStandbyReplicas: {type: integer, description: Standbys with no node.}
                workerModeMismatchReplicas: {type: integer, description: Pods that have not reached their mode.}
                coldStandbys: {type: integer}
                warmStandbys: {type: integer}
                hotStandbys: {type: integer}
                conditions:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status]
                    properties:
                      type: {type: string}
                      status: {type: string}
                      reason: {type: string}
                      message: {type: string}
                      lastUpdateTime: {type: string, format: date-time}
                      lastTransitionTime: {type: string, format: date-time}
