---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: externalsecrets.external-secrets.io
spec:
  group: external-secrets.io
  names:
    categories:
    - external-secrets
    kind: ExternalSecret
    listKind: ExternalSecretList
    plural: externalsecrets
    shortNames:
    - es
    singular: externalsecret
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.secretStoreRef.kind
      name: StoreType
      type: string
    - jsonPath: .spec.secretStoreRef.name
      name: Store
      type: string
    - jsonPath: .spec.refreshInterval
      name: Refresh Interval
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Status
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.refreshTime
      name: Last Sync
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: Which remote values go into which target, and when.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: Which remote values go into which target, and when.
            properties:
              data:
                description: Single values. They win over `dataFrom`.
                items:
                  properties:
                    remoteRef:
                      properties:
                        conversionStrategy:
                          description: How characters that a Secret key cannot hold are replaced.
                          enum:
                          - Default
                          - Unicode
                          type: string
                        decodingStrategy:
                          enum:
                          - Auto
                          - Base64
                          - Base64URL
                          - None
                          type: string
                        key:
                          type: string
                        metadataPolicy:
                          description: "`Fetch` reads the remote secret's tags or metadata in place of its value."
                          enum:
                          - None
                          - Fetch
                          type: string
                        nullBytePolicy:
                          enum:
                          - Ignore
                          - Fail
                          type: string
                        property:
                          type: string
                        version:
                          type: string
                      required:
                      - key
                      type: object
                    secretKey:
                      maxLength: 253
                      pattern: ^[-._a-zA-Z0-9]+$
                      type: string
                    sourceRef:
                      maxProperties: 1
                      minProperties: 1
                      properties:
                        generatorRef:
                          properties:
                            apiVersion:
                              type: string
                            kind:
                              type: string
                            name:
                              type: string
                          required:
                          - kind
                          - name
                          type: object
                        storeRef:
                          properties:
                            kind:
                              enum:
                              - SecretStore
                              - ClusterSecretStore
                              type: string
                            name:
                              type: string
                          type: object
                      type: object
                  required:
                  - secretKey
                  - remoteRef
                  type: object
                maxItems: 10000
                type: array
              dataFrom:
                description: Sets of values. Later entries win.
                items:
                  properties:
                    extract:
                      properties:
                        conversionStrategy:
                          description: How characters that a Secret key cannot hold are replaced.
                          enum:
                          - Default
                          - Unicode
                          type: string
                        decodingStrategy:
                          enum:
                          - Auto
                          - Base64
                          - Base64URL
                          - None
                          type: string
                        key:
                          type: string
                        metadataPolicy:
                          description: "`Fetch` reads the remote secret's tags or metadata in place of its value."
                          enum:
                          - None
                          - Fetch
                          type: string
                        nullBytePolicy:
                          enum:
                          - Ignore
                          - Fail
                          type: string
                        property:
                          type: string
                        version:
                          type: string
                      required:
                      - key
                      type: object
                    find:
                      properties:
                        conversionStrategy:
                          description: How characters that a Secret key cannot hold are replaced.
                          enum:
                          - Default
                          - Unicode
                          type: string
                        decodingStrategy:
                          enum:
                          - Auto
                          - Base64
                          - Base64URL
                          - None
                          type: string
                        name:
                          properties:
                            regexp:
                              description: Unanchored, in RE2 syntax.
                              type: string
                          type: object
                        nullBytePolicy:
                          enum:
                          - Ignore
                          - Fail
                          type: string
                        path:
                          type: string
                        tags:
                          additionalProperties:
                            type: string
                          type: object
                      type: object
                    rewrite:
                      items:
                        maxProperties: 1
                        minProperties: 1
                        properties:
                          merge:
                            properties:
                              conflictPolicy:
                                enum:
                                - Ignore
                                - Error
                                type: string
                              into:
                                type: string
                              priority:
                                items:
                                  type: string
                                type: array
                              priorityPolicy:
                                enum:
                                - IgnoreNotFound
                                - Strict
                                type: string
                              strategy:
                                enum:
                                - Extract
                                - JSON
                                type: string
                            type: object
                          regexp:
                            properties:
                              source:
                                type: string
                              target:
                                type: string
                            required:
                            - source
                            - target
                            type: object
                          transform:
                            properties:
                              template:
                                description: Renders the new key; `.value` is the old one.
                                type: string
                            required:
                            - template
                            type: object
                        type: object
                      type: array
                    sourceRef:
                      maxProperties: 1
                      minProperties: 1
                      properties:
                        generatorRef:
                          properties:
                            apiVersion:
                              type: string
                            kind:
                              type: string
                            name:
                              type: string
                          required:
                          - kind
                          - name
                          type: object
                        storeRef:
                          properties:
                            kind:
                              enum:
                              - SecretStore
                              - ClusterSecretStore
                              type: string
                            name:
                              type: string
                          type: object
                      type: object
                  type: object
                  x-kubernetes-validations:
                  - message: an entry needs extract, find or sourceRef
                    rule: has(self.extract) || has(self.find) || has(self.sourceRef)
                  - message: an entry takes only one of extract, find and sourceRef.generatorRef
                    rule: "(has(self.extract) ? 1 : 0) + (has(self.find) ? 1 : 0) + (has(self.sourceRef) && has(self.sourceRef.generatorRef) ? 1 : 0) <= 1"
                maxItems: 10000
                type: array
              refreshInterval:
                default: 1h0m0s
                description: A Go duration. Zero turns periodic refreshes off.
                type: string
              refreshPolicy:
                description: When the provider is read again.
                enum:
                - CreatedOnce
                - Periodic
                - OnChange
                type: string
              secretStoreRef:
                description: The store of every entry that has no `sourceRef`.
                properties:
                  kind:
                    enum:
                    - SecretStore
                    - ClusterSecretStore
                    type: string
                  name:
                    type: string
                type: object
              syncWindows:
                description: Times, in UTC, at which periodic refreshes may or may not happen.
                properties:
                  kind:
                    enum:
                    - allow
                    - deny
                    type: string
                  windows:
                    items:
                      properties:
                        duration:
                          type: string
                        schedule:
                          description: Five cron fields, or a descriptor such as `@daily`.
                          type: string
                      required:
                      - schedule
                      - duration
                      type: object
                    minItems: 1
                    type: array
                required:
                - kind
                - windows
                type: object
              target:
                default:
                  creationPolicy: Owner
                  deletionPolicy: Retain
                properties:
                  creationPolicy:
                    default: Owner
                    description: Whether the target is created, owned, and shared with other writers.
                    enum:
                    - Owner
                    - Orphan
                    - Merge
                    - None
                    - CreateOrMerge
                    type: string
                  deletionPolicy:
                    default: Retain
                    description: What becomes of the target when the provider has no values left.
                    enum:
                    - Delete
                    - Merge
                    - Retain
                    type: string
                  immutable:
                    type: boolean
                  manifest:
                    description: Write an object of this kind in place of a Secret.
                    properties:
                      apiVersion:
                        type: string
                      kind:
                        type: string
                    required:
                    - apiVersion
                    - kind
                    type: object
                  name:
                    description: Defaults to the ExternalSecret's name.
                    type: string
                  template:
                    description: How fetched values become the target's content.
                    properties:
                      data:
                        additionalProperties:
                          type: string
                        description: A template for each key. Wins over `templateFrom`.
                        type: object
                      engineVersion:
                        default: v2
                        enum:
                        - v2
                        type: string
                      mergePolicy:
                        default: Replace
                        description: Whether fetched keys stay beside the rendered ones.
                        enum:
                        - Replace
                        - Merge
                        type: string
                      metadata:
                        description: Values are rendered, keys are not.
                        properties:
                          annotations:
                            additionalProperties:
                              type: string
                            type: object
                          finalizers:
                            items:
                              type: string
                            type: array
                          labels:
                            additionalProperties:
                              type: string
                            type: object
                        type: object
                      templateFrom:
                        items:
                          properties:
                            configMap:
                              properties:
                                items:
                                  items:
                                    properties:
                                      key:
                                        type: string
                                      templateAs:
                                        description: Whether an item renders to one value or to a YAML map of them.
                                        enum:
                                        - Values
                                        - KeysAndValues
                                        type: string
                                    required:
                                    - key
                                    type: object
                                  type: array
                                name:
                                  type: string
                              required:
                              - name
                              - items
                              type: object
                            literal:
                              type: string
                            secret:
                              properties:
                                items:
                                  items:
                                    properties:
                                      key:
                                        type: string
                                      templateAs:
                                        description: Whether an item renders to one value or to a YAML map of them.
                                        enum:
                                        - Values
                                        - KeysAndValues
                                        type: string
                                    required:
                                    - key
                                    type: object
                                  type: array
                                name:
                                  type: string
                              required:
                              - name
                              - items
                              type: object
                            target:
                              description: "`Data` (also when empty), `Annotations` or `Labels`; for a generic target, also a path such as `spec.a[0].b`."
                              maxLength: 1024
                              type: string
                            valuesDecodingStrategy:
                              enum:
                              - Auto
                              - Base64
                              - Base64URL
                              - None
                              type: string
                          type: object
                        maxItems: 1000
                        type: array
                      type:
                        description: The Secret's type. Empty keeps the current one.
                        type: string
                    type: object
                    x-kubernetes-validations:
                    - message: a template may not make a bootstrap token
                      rule: "!has(self.type) || self.type != 'bootstrap.kubernetes.io/token'"
                    - message: a template may not ask for a service account's token
                      rule: "!has(self.type) || self.type != 'kubernetes.io/service-account-token' || !(has(self.metadata) && has(self.metadata.annotations) && 'kubernetes.io/service-account.name' in self.metadata.annotations) && !(has(self.templateFrom) && self.templateFrom.exists(from, has(from.target) && from.target.matches('^(?i)annotations$')))"
                type: object
                x-kubernetes-validations:
                - message: "deletionPolicy Delete would delete a target that others own: use creationPolicy Owner"
                  rule: >-
                    self.deletionPolicy != 'Delete' || !(self.creationPolicy in ['Merge',
                    'CreateOrMerge', 'None'])
                - message: deletionPolicy Merge has no target to merge into under creationPolicy None
                  rule: self.deletionPolicy != 'Merge' || self.creationPolicy != 'None'
                - message: on a Secret, a templateFrom target must be Data, Annotations or Labels
                  rule: >-
                    has(self.manifest) && !(self.manifest.kind == 'Secret' &&
                    self.manifest.apiVersion in ['v1', '/v1']) || !has(self.template) || !has(self.template.templateFrom)
                    || self.template.templateFrom.all(from, !has(from.target) ||
                    from.target.matches('^(?i)(data|annotations|labels)?$'))
            type: object
            x-kubernetes-validations:
            - message: data or dataFrom needs an entry
              rule: >-
                has(self.data) && size(self.data) > 0 || has(self.dataFrom) &&
                size(self.dataFrom) > 0
            - message: each secretKey may appear only once in data
              rule: "self.target.deletionPolicy != 'Retain' || !has(self.data) || size(self.data.transformMapEntry(i, entry, {entry.secretKey: i})) == size(self.data)"
          status:
            properties:
              binding:
                properties:
                  name:
                    type: string
                type: object
              conditions:
                items:
                  description: A condition in the form that the `external-secrets.io` kinds use.
                  properties:
                    lastTransitionTime:
                      format: date-time
                      type: string
                    message:
                      type: string
                    reason:
                      type: string
                    status:
                      type: string
                    type:
                      type: string
                  required:
                  - type
                  - status
                  type: object
                type: array
              observedGeneration:
                format: int64
                type: integer
              refreshTime:
                description: When the last successful pass began.
                format: date-time
                type: string
              syncedResourceVersion:
                description: The generation and the hash of labels and annotations that were last synced.
                type: string
            type: object
        type: object
    selectableFields:
    - jsonPath: .spec.secretStoreRef.name
    - jsonPath: .spec.secretStoreRef.kind
    - jsonPath: .spec.target.name
    - jsonPath: .spec.refreshInterval
    served: true
    storage: true
    subresources:
      status: {}
  - deprecated: true
    name: v1beta1
    schema:
      openAPIV3Schema:
        type: object
        x-kubernetes-preserve-unknown-fields: true
    served: false
    storage: false
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: secretstores.external-secrets.io
spec:
  group: external-secrets.io
  names:
    categories:
    - external-secrets
    kind: SecretStore
    listKind: SecretStoreList
    plural: secretstores
    shortNames:
    - ss
    singular: secretstore
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.creationTimestamp
      name: AGE
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Status
      type: string
    - jsonPath: .status.capabilities
      name: Capabilities
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: A secret backend, and how to log in to it.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: A secret backend, and how to log in to it.
            properties:
              conditions:
                description: "The namespaces that may use a ClusterSecretStore: any one match is enough. None means all."
                items:
                  description: Matches a namespace when any one of its fields does.
                  properties:
                    namespaceRegexes:
                      description: Unanchored, in RE2 syntax.
                      items:
                        type: string
                      type: array
                    namespaceSelector:
                      description: >-
                        The empty selector matches everything. Stored in the log, so no field may be
                        skipped or added.
                      properties:
                        matchExpressions:
                          items:
                            properties:
                              key:
                                type: string
                              operator:
                                enum:
                                - In
                                - NotIn
                                - Exists
                                - DoesNotExist
                                type: string
                              values:
                                items:
                                  type: string
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                          type: array
                        matchLabels:
                          additionalProperties:
                            type: string
                          type: object
                      type: object
                    namespaces:
                      items:
                        type: string
                      type: array
                  type: object
                type: array
              controller:
                description: The controller class that serves this store. Empty means every class.
                type: string
              provider:
                description: Exactly one provider, by name, with its settings.
                maxProperties: 1
                minProperties: 1
                type: object
                x-kubernetes-preserve-unknown-fields: true
              refreshInterval:
                description: "How often the store is validated again: seconds, or a Go duration."
                x-kubernetes-int-or-string: true
                x-kubernetes-validations:
                - message: must be a number of seconds or a duration such as 5m, and not negative
                  rule: "type(self) == int ? self >= 0 : self.matches('^[+]?(0?|(([0-9]+[.]?[0-9]*|[.][0-9]+)([nuµμm]?s|m|h))+)$')"
              retrySettings:
                description: >-
                  How a request that was throttled, or that got no answer, is repeated within one
                  sync.
                properties:
                  maxRetries:
                    format: int32
                    type: integer
                  retryInterval:
                    description: A Go duration.
                    type: string
                type: object
            required:
            - provider
            type: object
          status:
            properties:
              capabilities:
                description: Whether a store can be read from, pushed to, or both.
                enum:
                - ReadOnly
                - WriteOnly
                - ReadWrite
                type: string
              conditions:
                items:
                  description: A condition in the form that the `external-secrets.io` kinds use.
                  properties:
                    lastTransitionTime:
                      format: date-time
                      type: string
                    message:
                      type: string
                    reason:
                      type: string
                    status:
                      type: string
                    type:
                      type: string
                  required:
                  - type
                  - status
                  type: object
                type: array
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
  - deprecated: true
    name: v1beta1
    schema:
      openAPIV3Schema:
        type: object
        x-kubernetes-preserve-unknown-fields: true
    served: false
    storage: false
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clustersecretstores.external-secrets.io
spec:
  group: external-secrets.io
  names:
    categories:
    - external-secrets
    kind: ClusterSecretStore
    listKind: ClusterSecretStoreList
    plural: clustersecretstores
    shortNames:
    - css
    singular: clustersecretstore
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.creationTimestamp
      name: AGE
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Status
      type: string
    - jsonPath: .status.capabilities
      name: Capabilities
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: A secret backend, and how to log in to it.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: A secret backend, and how to log in to it.
            properties:
              conditions:
                description: "The namespaces that may use a ClusterSecretStore: any one match is enough. None means all."
                items:
                  description: Matches a namespace when any one of its fields does.
                  properties:
                    namespaceRegexes:
                      description: Unanchored, in RE2 syntax.
                      items:
                        type: string
                      type: array
                    namespaceSelector:
                      description: >-
                        The empty selector matches everything. Stored in the log, so no field may be
                        skipped or added.
                      properties:
                        matchExpressions:
                          items:
                            properties:
                              key:
                                type: string
                              operator:
                                enum:
                                - In
                                - NotIn
                                - Exists
                                - DoesNotExist
                                type: string
                              values:
                                items:
                                  type: string
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                          type: array
                        matchLabels:
                          additionalProperties:
                            type: string
                          type: object
                      type: object
                    namespaces:
                      items:
                        type: string
                      type: array
                  type: object
                type: array
              controller:
                description: The controller class that serves this store. Empty means every class.
                type: string
              provider:
                description: Exactly one provider, by name, with its settings.
                maxProperties: 1
                minProperties: 1
                type: object
                x-kubernetes-preserve-unknown-fields: true
              refreshInterval:
                description: "How often the store is validated again: seconds, or a Go duration."
                x-kubernetes-int-or-string: true
                x-kubernetes-validations:
                - message: must be a number of seconds or a duration such as 5m, and not negative
                  rule: "type(self) == int ? self >= 0 : self.matches('^[+]?(0?|(([0-9]+[.]?[0-9]*|[.][0-9]+)([nuµμm]?s|m|h))+)$')"
              retrySettings:
                description: >-
                  How a request that was throttled, or that got no answer, is repeated within one
                  sync.
                properties:
                  maxRetries:
                    format: int32
                    type: integer
                  retryInterval:
                    description: A Go duration.
                    type: string
                type: object
            required:
            - provider
            type: object
          status:
            properties:
              capabilities:
                description: Whether a store can be read from, pushed to, or both.
                enum:
                - ReadOnly
                - WriteOnly
                - ReadWrite
                type: string
              conditions:
                items:
                  description: A condition in the form that the `external-secrets.io` kinds use.
                  properties:
                    lastTransitionTime:
                      format: date-time
                      type: string
                    message:
                      type: string
                    reason:
                      type: string
                    status:
                      type: string
                    type:
                      type: string
                  required:
                  - type
                  - status
                  type: object
                type: array
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
  - deprecated: true
    name: v1beta1
    schema:
      openAPIV3Schema:
        type: object
        x-kubernetes-preserve-unknown-fields: true
    served: false
    storage: false
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: bundles.trust.cert-manager.io
spec:
  group: trust.cert-manager.io
  names:
    kind: Bundle
    listKind: BundleList
    plural: bundles
    singular: bundle
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.target.configMap.key
      name: ConfigMap Target
      type: string
    - jsonPath: .spec.target.secret.key
      name: Secret Target
      type: string
    - jsonPath: .status.conditions[?(@.type=="Synced")].status
      name: Synced
      type: string
    - jsonPath: .status.conditions[?(@.type=="Synced")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Gathers CA certificates and delivers them to namespaces.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: Gathers CA certificates and delivers them to namespaces.
            properties:
              sources:
                description: Where the certificates come from.
                items:
                  description: Exactly one field is set.
                  properties:
                    configMap:
                      description: ConfigMaps in the trust namespace.
                      properties:
                        includeAllKeys:
                          type: boolean
                        key:
                          maxLength: 253
                          minLength: 1
                          type: string
                        name:
                          maxLength: 253
                          minLength: 1
                          type: string
                        selector:
                          description: >-
                            The empty selector matches everything. Stored in the log, so no field may be
                            skipped or added.
                          properties:
                            matchExpressions:
                              items:
                                properties:
                                  key:
                                    type: string
                                  operator:
                                    enum:
                                    - In
                                    - NotIn
                                    - Exists
                                    - DoesNotExist
                                    type: string
                                  values:
                                    items:
                                      type: string
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                            matchLabels:
                              additionalProperties:
                                type: string
                              type: object
                          type: object
                      type: object
                      x-kubernetes-validations:
                      - message: exactly one of the fields in [name selector] must be set
                        rule: has(self.name) != has(self.selector)
                      - message: exactly one of key and includeAllKeys must be set
                        rule: has(self.key) != (has(self.includeAllKeys) && self.includeAllKeys)
                    inLine:
                      description: PEM text.
                      maxLength: 1048576
                      minLength: 1
                      type: string
                    secret:
                      description: Secrets in the trust namespace.
                      properties:
                        includeAllKeys:
                          type: boolean
                        key:
                          maxLength: 253
                          minLength: 1
                          type: string
                        name:
                          maxLength: 253
                          minLength: 1
                          type: string
                        selector:
                          description: >-
                            The empty selector matches everything. Stored in the log, so no field may be
                            skipped or added.
                          properties:
                            matchExpressions:
                              items:
                                properties:
                                  key:
                                    type: string
                                  operator:
                                    enum:
                                    - In
                                    - NotIn
                                    - Exists
                                    - DoesNotExist
                                    type: string
                                  values:
                                    items:
                                      type: string
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                            matchLabels:
                              additionalProperties:
                                type: string
                              type: object
                          type: object
                      type: object
                      x-kubernetes-validations:
                      - message: exactly one of the fields in [name selector] must be set
                        rule: has(self.name) != has(self.selector)
                      - message: exactly one of key and includeAllKeys must be set
                        rule: has(self.key) != (has(self.includeAllKeys) && self.includeAllKeys)
                    useDefaultCAs:
                      description: The package of public CAs that the operator was started with.
                      type: boolean
                  type: object
                  x-kubernetes-validations:
                  - message: exactly one of the fields in [configMap secret inLine useDefaultCAs] must be set
                    rule: "[has(self.configMap), has(self.secret), has(self.inLine), has(self.useDefaultCAs)].exists_one(set, set)"
                maxItems: 100
                minItems: 1
                type: array
                x-kubernetes-validations:
                - message: must request default CAs either once or not at all
                  rule: self.filter(source, has(source.useDefaultCAs)).size() <= 1
              target:
                description: Where they go. Each target has the Bundle's name.
                properties:
                  additionalFormats:
                    description: Key stores to write beside the PEM.
                    properties:
                      jks:
                        properties:
                          key:
                            maxLength: 253
                            minLength: 1
                            type: string
                          password:
                            default: changeit
                            maxLength: 128
                            minLength: 1
                            type: string
                        required:
                        - key
                        type: object
                      pkcs12:
                        properties:
                          key:
                            maxLength: 253
                            minLength: 1
                            type: string
                          password:
                            default: ""
                            description: Without one the store is neither encrypted nor signed.
                            maxLength: 128
                            type: string
                          profile:
                            description: "`LegacyRC2` when absent."
                            enum:
                            - LegacyRC2
                            - LegacyDES
                            - Modern2023
                            type: string
                        required:
                        - key
                        type: object
                    type: object
                    x-kubernetes-validations:
                    - message: at least one of the fields in [jks pkcs12] must be set
                      rule: has(self.jks) || has(self.pkcs12)
                  configMap:
                    properties:
                      key:
                        description: The key that holds the PEM.
                        maxLength: 253
                        minLength: 1
                        type: string
                      metadata:
                        properties:
                          annotations:
                            additionalProperties:
                              type: string
                            type: object
                          labels:
                            additionalProperties:
                              type: string
                            type: object
                        type: object
                    required:
                    - key
                    type: object
                  namespaceSelector:
                    description: Every namespace when absent.
                    properties:
                      matchExpressions:
                        items:
                          properties:
                            key:
                              type: string
                            operator:
                              enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                              type: string
                            values:
                              items:
                                type: string
                              type: array
                          required:
                          - key
                          - operator
                          type: object
                        type: array
                      matchLabels:
                        additionalProperties:
                          type: string
                        type: object
                    type: object
                  secret:
                    description: Needs `--secret-targets-enabled`.
                    properties:
                      key:
                        description: The key that holds the PEM.
                        maxLength: 253
                        minLength: 1
                        type: string
                      metadata:
                        properties:
                          annotations:
                            additionalProperties:
                              type: string
                            type: object
                          labels:
                            additionalProperties:
                              type: string
                            type: object
                        type: object
                    required:
                    - key
                    type: object
                type: object
                x-kubernetes-validations:
                - message: at least one of the fields in [configMap secret] must be set
                  rule: has(self.configMap) || has(self.secret)
            required:
            - sources
            type: object
          status:
            properties:
              conditions:
                items:
                  description: A condition in the form that the `external-secrets.io` kinds use.
                  properties:
                    lastTransitionTime:
                      format: date-time
                      type: string
                    message:
                      type: string
                    observedGeneration:
                      format: int64
                      type: integer
                    reason:
                      type: string
                    status:
                      type: string
                    type:
                      type: string
                  required:
                  - type
                  - status
                  type: object
                type: array
              defaultCAVersion:
                description: Which package of default CAs the targets hold.
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: pushsecrets.external-secrets.io
spec:
  group: external-secrets.io
  names:
    categories:
    - external-secrets
    kind: PushSecret
    listKind: PushSecretList
    plural: pushsecrets
    shortNames:
    - ps
    singular: pushsecret
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.creationTimestamp
      name: AGE
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Status
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.refreshTime
      name: Last Sync
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Which values of this cluster go to which stores.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: Which values of this cluster go to which stores.
            properties:
              data:
                description: >-
                  Single values, pushed to every store. They win over `dataTo` for the same
                  source key.
                items:
                  properties:
                    conversionStrategy:
                      description: "`ReverseUnicode` turns each `_U<hex>_` in a source key back into its character."
                      enum:
                      - None
                      - ReverseUnicode
                      type: string
                    match:
                      properties:
                        remoteRef:
                          properties:
                            property:
                              description: Sets one member of the remote secret and leaves the others.
                              type: string
                            remoteKey:
                              type: string
                          required:
                          - remoteKey
                          type: object
                        secretKey:
                          description: Empty pushes all keys, as one JSON object.
                          type: string
                      required:
                      - remoteRef
                      type: object
                    metadata:
                      description: Settings of the remote secret, in the provider's own terms.
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                  - match
                  type: object
                type: array
              dataTo:
                description: Sets of values, each for some of the stores.
                items:
                  properties:
                    conversionStrategy:
                      description: "`ReverseUnicode` turns each `_U<hex>_` in a source key back into its character."
                      enum:
                      - None
                      - ReverseUnicode
                      type: string
                    match:
                      properties:
                        regexp:
                          description: Unanchored, in RE2 syntax. Empty matches every key.
                          type: string
                      type: object
                    metadata:
                      description: Settings of the remote secrets, in the provider's own terms.
                      x-kubernetes-preserve-unknown-fields: true
                    remoteKey:
                      description: >-
                        Bundles the matched keys into one JSON object under this name. Without it, each
                        is pushed by itself.
                      type: string
                    rewrite:
                      description: Turns a source key into its remote key.
                      items:
                        maxProperties: 1
                        minProperties: 1
                        properties:
                          regexp:
                            properties:
                              source:
                                type: string
                              target:
                                type: string
                            required:
                            - source
                            - target
                            type: object
                          transform:
                            properties:
                              template:
                                description: Renders the new key; `.value` is the old one.
                                type: string
                            required:
                            - template
                            type: object
                        type: object
                      type: array
                    storeRef:
                      description: Which of `secretStoreRefs` this entry is for.
                      properties:
                        kind:
                          enum:
                          - SecretStore
                          - ClusterSecretStore
                          type: string
                        labelSelector:
                          description: >-
                            The empty selector matches everything. Stored in the log, so no field may be
                            skipped or added.
                          properties:
                            matchExpressions:
                              items:
                                properties:
                                  key:
                                    type: string
                                  operator:
                                    enum:
                                    - In
                                    - NotIn
                                    - Exists
                                    - DoesNotExist
                                    type: string
                                  values:
                                    items:
                                      type: string
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                            matchLabels:
                              additionalProperties:
                                type: string
                              type: object
                          type: object
                        name:
                          type: string
                      type: object
                  type: object
                  x-kubernetes-validations:
                  - message: an entry needs a storeRef with a name or a labelSelector
                    rule: >-
                      has(self.storeRef) && (has(self.storeRef.name) ||
                      has(self.storeRef.labelSelector))
                  - message: an entry with remoteKey makes one remote secret, so it has no keys to rewrite
                    rule: "!has(self.remoteKey) || !has(self.rewrite) || size(self.rewrite) == 0"
                type: array
              deletionPolicy:
                default: None
                description: >-
                  What becomes of a remote value when its entry, its source or the PushSecret
                  goes.
                enum:
                - Delete
                - None
                type: string
              refreshInterval:
                default: 1h0m0s
                description: A Go duration. Zero turns periodic pushes off.
                type: string
              secretStoreRefs:
                items:
                  description: One store by name, or all that carry some labels.
                  properties:
                    kind:
                      default: SecretStore
                      enum:
                      - SecretStore
                      - ClusterSecretStore
                      type: string
                    labelSelector:
                      description: >-
                        The empty selector matches everything. Stored in the log, so no field may be
                        skipped or added.
                      properties:
                        matchExpressions:
                          items:
                            properties:
                              key:
                                type: string
                              operator:
                                enum:
                                - In
                                - NotIn
                                - Exists
                                - DoesNotExist
                                type: string
                              values:
                                items:
                                  type: string
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                          type: array
                        matchLabels:
                          additionalProperties:
                            type: string
                          type: object
                      type: object
                    name:
                      type: string
                  type: object
                type: array
              selector:
                description: Where the values come from.
                maxProperties: 1
                minProperties: 1
                properties:
                  generatorRef:
                    properties:
                      apiVersion:
                        type: string
                      kind:
                        type: string
                      name:
                        type: string
                    required:
                    - kind
                    - name
                    type: object
                  secret:
                    description: >-
                      One Secret by name, or all that carry some labels, in the PushSecret's
                      namespace.
                    properties:
                      name:
                        type: string
                      selector:
                        description: >-
                          The empty selector matches everything. Stored in the log, so no field may be
                          skipped or added.
                        properties:
                          matchExpressions:
                            items:
                              properties:
                                key:
                                  type: string
                                operator:
                                  enum:
                                  - In
                                  - NotIn
                                  - Exists
                                  - DoesNotExist
                                  type: string
                                values:
                                  items:
                                    type: string
                                  type: array
                              required:
                              - key
                              - operator
                              type: object
                            type: array
                          matchLabels:
                            additionalProperties:
                              type: string
                            type: object
                        type: object
                    type: object
                type: object
              template:
                description: Lays rendered keys over the source's before anything is pushed.
                properties:
                  data:
                    additionalProperties:
                      type: string
                    description: A template for each key. Wins over `templateFrom`.
                    type: object
                  engineVersion:
                    default: v2
                    enum:
                    - v2
                    type: string
                  mergePolicy:
                    default: Replace
                    description: Whether fetched keys stay beside the rendered ones.
                    enum:
                    - Replace
                    - Merge
                    type: string
                  metadata:
                    description: Values are rendered, keys are not.
                    properties:
                      annotations:
                        additionalProperties:
                          type: string
                        type: object
                      finalizers:
                        items:
                          type: string
                        type: array
                      labels:
                        additionalProperties:
                          type: string
                        type: object
                    type: object
                  templateFrom:
                    items:
                      properties:
                        configMap:
                          properties:
                            items:
                              items:
                                properties:
                                  key:
                                    type: string
                                  templateAs:
                                    description: Whether an item renders to one value or to a YAML map of them.
                                    enum:
                                    - Values
                                    - KeysAndValues
                                    type: string
                                required:
                                - key
                                type: object
                              type: array
                            name:
                              type: string
                          required:
                          - name
                          - items
                          type: object
                        literal:
                          type: string
                        secret:
                          properties:
                            items:
                              items:
                                properties:
                                  key:
                                    type: string
                                  templateAs:
                                    description: Whether an item renders to one value or to a YAML map of them.
                                    enum:
                                    - Values
                                    - KeysAndValues
                                    type: string
                                required:
                                - key
                                type: object
                              type: array
                            name:
                              type: string
                          required:
                          - name
                          - items
                          type: object
                        target:
                          description: "`Data` (also when empty), `Annotations` or `Labels`; for a generic target, also a path such as `spec.a[0].b`."
                          type: string
                        valuesDecodingStrategy:
                          enum:
                          - Auto
                          - Base64
                          - Base64URL
                          - None
                          type: string
                      type: object
                    type: array
                  type:
                    description: The Secret's type. Empty keeps the current one.
                    type: string
                type: object
              updatePolicy:
                default: Replace
                description: Whether a remote value that exists is overwritten.
                enum:
                - Replace
                - IfNotExists
                type: string
            required:
            - secretStoreRefs
            - selector
            type: object
          status:
            properties:
              conditions:
                items:
                  description: A condition in the form that the `external-secrets.io` kinds use.
                  properties:
                    lastTransitionTime:
                      format: date-time
                      type: string
                    message:
                      type: string
                    reason:
                      type: string
                    status:
                      type: string
                    type:
                      type: string
                  required:
                  - type
                  - status
                  type: object
                type: array
              refreshTime:
                description: When the last successful pass began.
                format: date-time
                type: string
              syncedInputs:
                description: >-
                  A keyed fingerprint of what was last pushed, which saves a restart from asking
                  the stores.
                type: string
              syncedPushSecrets:
                additionalProperties:
                  additionalProperties:
                    properties:
                      conversionStrategy:
                        description: "`ReverseUnicode` turns each `_U<hex>_` in a source key back into its character."
                        enum:
                        - None
                        - ReverseUnicode
                        type: string
                      match:
                        properties:
                          remoteRef:
                            properties:
                              property:
                                description: Sets one member of the remote secret and leaves the others.
                                type: string
                              remoteKey:
                                type: string
                            required:
                            - remoteKey
                            type: object
                          secretKey:
                            description: Empty pushes all keys, as one JSON object.
                            type: string
                        required:
                        - remoteRef
                        type: object
                      metadata:
                        description: Settings of the remote secret, in the provider's own terms.
                        x-kubernetes-preserve-unknown-fields: true
                    required:
                    - match
                    type: object
                  type: object
                description: What this PushSecret has pushed, or is about to.
                type: object
              syncedResourceVersion:
                description: The generation and the hash of labels and annotations that were last synced.
                type: string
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
  name: federationdomains.config.supervisor.pinniped.dev
spec:
  group: config.supervisor.pinniped.dev
  names:
    categories:
    - pinniped
    kind: FederationDomain
    listKind: FederationDomainList
    plural: federationdomains
    singular: federationdomain
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.issuer
      name: Issuer
      type: string
    - jsonPath: .status.phase
      name: Status
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: An OIDC issuer of tokens for workloads.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: An OIDC issuer of tokens for workloads.
            properties:
              identityProviders:
                description: >-
                  For human login, which bursar does not offer. They are kept, and the status
                  says that they are unused.
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              issuer:
                description: The issuer's HTTPS URL, which tokens carry byte for byte as `iss`.
                type: string
              tls:
                properties:
                  secretName:
                    description: >-
                      A Secret in the same namespace, with `tls.crt` and `tls.key`, for clients that
                      ask for the issuer's hostname.
                    type: string
                type: object
            required:
            - issuer
            type: object
          status:
            description: "Holds two forms of the same news: `status`, `message` and `lastUpdateTime`; and `phase` with `conditions`."
            properties:
              conditions:
                items:
                  properties:
                    lastTransitionTime:
                      format: date-time
                      type: string
                    message:
                      type: string
                    observedGeneration:
                      format: int64
                      type: integer
                    reason:
                      type: string
                    status:
                      type: string
                    type:
                      type: string
                  required:
                  - type
                  - status
                  type: object
                type: array
              lastUpdateTime:
                format: date-time
                type: string
              message:
                type: string
              phase:
                default: Pending
                description: Pending, Ready or Error.
                type: string
              secrets:
                properties:
                  jwks:
                    description: The Secret that holds the signing keys.
                    properties:
                      name:
                        type: string
                    type: object
                type: object
                x-kubernetes-preserve-unknown-fields: true
              status:
                description: Success, Duplicate, SameIssuerHostMustUseSameSecret or Invalid.
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusterexternalsecrets.external-secrets.io
spec:
  group: external-secrets.io
  names:
    categories:
    - external-secrets
    kind: ClusterExternalSecret
    listKind: ClusterExternalSecretList
    plural: clusterexternalsecrets
    shortNames:
    - ces
    singular: clusterexternalsecret
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.externalSecretSpec.secretStoreRef.name
      name: Store
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: >-
          An ExternalSecret for every namespace that any of the selectors or `namespaces`
          chooses.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: >-
              An ExternalSecret for every namespace that any of the selectors or `namespaces`
              chooses.
            properties:
              externalSecretMetadata:
                properties:
                  annotations:
                    additionalProperties:
                      type: string
                    type: object
                  labels:
                    additionalProperties:
                      type: string
                    type: object
                type: object
              externalSecretName:
                description: The default is this object's name.
                type: string
              externalSecretSpec:
                description: Which remote values go into which target, and when.
                properties:
                  data:
                    description: Single values. They win over `dataFrom`.
                    items:
                      properties:
                        remoteRef:
                          properties:
                            conversionStrategy:
                              description: How characters that a Secret key cannot hold are replaced.
                              enum:
                              - Default
                              - Unicode
                              type: string
                            decodingStrategy:
                              enum:
                              - Auto
                              - Base64
                              - Base64URL
                              - None
                              type: string
                            key:
                              type: string
                            metadataPolicy:
                              description: "`Fetch` reads the remote secret's tags or metadata in place of its value."
                              enum:
                              - None
                              - Fetch
                              type: string
                            nullBytePolicy:
                              enum:
                              - Ignore
                              - Fail
                              type: string
                            property:
                              type: string
                            version:
                              type: string
                          required:
                          - key
                          type: object
                        secretKey:
                          maxLength: 253
                          pattern: ^[-._a-zA-Z0-9]+$
                          type: string
                        sourceRef:
                          maxProperties: 1
                          minProperties: 1
                          properties:
                            generatorRef:
                              properties:
                                apiVersion:
                                  type: string
                                kind:
                                  type: string
                                name:
                                  type: string
                              required:
                              - kind
                              - name
                              type: object
                            storeRef:
                              properties:
                                kind:
                                  enum:
                                  - SecretStore
                                  - ClusterSecretStore
                                  type: string
                                name:
                                  type: string
                              type: object
                          type: object
                      required:
                      - secretKey
                      - remoteRef
                      type: object
                    maxItems: 10000
                    type: array
                  dataFrom:
                    description: Sets of values. Later entries win.
                    items:
                      properties:
                        extract:
                          properties:
                            conversionStrategy:
                              description: How characters that a Secret key cannot hold are replaced.
                              enum:
                              - Default
                              - Unicode
                              type: string
                            decodingStrategy:
                              enum:
                              - Auto
                              - Base64
                              - Base64URL
                              - None
                              type: string
                            key:
                              type: string
                            metadataPolicy:
                              description: "`Fetch` reads the remote secret's tags or metadata in place of its value."
                              enum:
                              - None
                              - Fetch
                              type: string
                            nullBytePolicy:
                              enum:
                              - Ignore
                              - Fail
                              type: string
                            property:
                              type: string
                            version:
                              type: string
                          required:
                          - key
                          type: object
                        find:
                          properties:
                            conversionStrategy:
                              description: How characters that a Secret key cannot hold are replaced.
                              enum:
                              - Default
                              - Unicode
                              type: string
                            decodingStrategy:
                              enum:
                              - Auto
                              - Base64
                              - Base64URL
                              - None
                              type: string
                            name:
                              properties:
                                regexp:
                                  description: Unanchored, in RE2 syntax.
                                  type: string
                              type: object
                            nullBytePolicy:
                              enum:
                              - Ignore
                              - Fail
                              type: string
                            path:
                              type: string
                            tags:
                              additionalProperties:
                                type: string
                              type: object
                          type: object
                        rewrite:
                          items:
                            maxProperties: 1
                            minProperties: 1
                            properties:
                              merge:
                                properties:
                                  conflictPolicy:
                                    enum:
                                    - Ignore
                                    - Error
                                    type: string
                                  into:
                                    type: string
                                  priority:
                                    items:
                                      type: string
                                    type: array
                                  priorityPolicy:
                                    enum:
                                    - IgnoreNotFound
                                    - Strict
                                    type: string
                                  strategy:
                                    enum:
                                    - Extract
                                    - JSON
                                    type: string
                                type: object
                              regexp:
                                properties:
                                  source:
                                    type: string
                                  target:
                                    type: string
                                required:
                                - source
                                - target
                                type: object
                              transform:
                                properties:
                                  template:
                                    description: Renders the new key; `.value` is the old one.
                                    type: string
                                required:
                                - template
                                type: object
                            type: object
                          type: array
                        sourceRef:
                          maxProperties: 1
                          minProperties: 1
                          properties:
                            generatorRef:
                              properties:
                                apiVersion:
                                  type: string
                                kind:
                                  type: string
                                name:
                                  type: string
                              required:
                              - kind
                              - name
                              type: object
                            storeRef:
                              properties:
                                kind:
                                  enum:
                                  - SecretStore
                                  - ClusterSecretStore
                                  type: string
                                name:
                                  type: string
                              type: object
                          type: object
                      type: object
                      x-kubernetes-validations:
                      - message: an entry needs extract, find or sourceRef
                        rule: has(self.extract) || has(self.find) || has(self.sourceRef)
                      - message: an entry takes only one of extract, find and sourceRef.generatorRef
                        rule: "(has(self.extract) ? 1 : 0) + (has(self.find) ? 1 : 0) + (has(self.sourceRef) && has(self.sourceRef.generatorRef) ? 1 : 0) <= 1"
                    maxItems: 10000
                    type: array
                  refreshInterval:
                    default: 1h0m0s
                    description: A Go duration. Zero turns periodic refreshes off.
                    type: string
                  refreshPolicy:
                    description: When the provider is read again.
                    enum:
                    - CreatedOnce
                    - Periodic
                    - OnChange
                    type: string
                  secretStoreRef:
                    description: The store of every entry that has no `sourceRef`.
                    properties:
                      kind:
                        enum:
                        - SecretStore
                        - ClusterSecretStore
                        type: string
                      name:
                        type: string
                    type: object
                  syncWindows:
                    description: Times, in UTC, at which periodic refreshes may or may not happen.
                    properties:
                      kind:
                        enum:
                        - allow
                        - deny
                        type: string
                      windows:
                        items:
                          properties:
                            duration:
                              type: string
                            schedule:
                              description: Five cron fields, or a descriptor such as `@daily`.
                              type: string
                          required:
                          - schedule
                          - duration
                          type: object
                        minItems: 1
                        type: array
                    required:
                    - kind
                    - windows
                    type: object
                  target:
                    default:
                      creationPolicy: Owner
                      deletionPolicy: Retain
                    properties:
                      creationPolicy:
                        default: Owner
                        description: Whether the target is created, owned, and shared with other writers.
                        enum:
                        - Owner
                        - Orphan
                        - Merge
                        - None
                        - CreateOrMerge
                        type: string
                      deletionPolicy:
                        default: Retain
                        description: What becomes of the target when the provider has no values left.
                        enum:
                        - Delete
                        - Merge
                        - Retain
                        type: string
                      immutable:
                        type: boolean
                      manifest:
                        description: Write an object of this kind in place of a Secret.
                        properties:
                          apiVersion:
                            type: string
                          kind:
                            type: string
                        required:
                        - apiVersion
                        - kind
                        type: object
                      name:
                        description: Defaults to the ExternalSecret's name.
                        type: string
                      template:
                        description: How fetched values become the target's content.
                        properties:
                          data:
                            additionalProperties:
                              type: string
                            description: A template for each key. Wins over `templateFrom`.
                            type: object
                          engineVersion:
                            default: v2
                            enum:
                            - v2
                            type: string
                          mergePolicy:
                            default: Replace
                            description: Whether fetched keys stay beside the rendered ones.
                            enum:
                            - Replace
                            - Merge
                            type: string
                          metadata:
                            description: Values are rendered, keys are not.
                            properties:
                              annotations:
                                additionalProperties:
                                  type: string
                                type: object
                              finalizers:
                                items:
                                  type: string
                                type: array
                              labels:
                                additionalProperties:
                                  type: string
                                type: object
                            type: object
                          templateFrom:
                            items:
                              properties:
                                configMap:
                                  properties:
                                    items:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          templateAs:
                                            description: Whether an item renders to one value or to a YAML map of them.
                                            enum:
                                            - Values
                                            - KeysAndValues
                                            type: string
                                        required:
                                        - key
                                        type: object
                                      type: array
                                    name:
                                      type: string
                                  required:
                                  - name
                                  - items
                                  type: object
                                literal:
                                  type: string
                                secret:
                                  properties:
                                    items:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          templateAs:
                                            description: Whether an item renders to one value or to a YAML map of them.
                                            enum:
                                            - Values
                                            - KeysAndValues
                                            type: string
                                        required:
                                        - key
                                        type: object
                                      type: array
                                    name:
                                      type: string
                                  required:
                                  - name
                                  - items
                                  type: object
                                target:
                                  description: "`Data` (also when empty), `Annotations` or `Labels`; for a generic target, also a path such as `spec.a[0].b`."
                                  maxLength: 1024
                                  type: string
                                valuesDecodingStrategy:
                                  enum:
                                  - Auto
                                  - Base64
                                  - Base64URL
                                  - None
                                  type: string
                              type: object
                            maxItems: 1000
                            type: array
                          type:
                            description: The Secret's type. Empty keeps the current one.
                            type: string
                        type: object
                        x-kubernetes-validations:
                        - message: a template may not make a bootstrap token
                          rule: "!has(self.type) || self.type != 'bootstrap.kubernetes.io/token'"
                        - message: a template may not ask for a service account's token
                          rule: "!has(self.type) || self.type != 'kubernetes.io/service-account-token' || !(has(self.metadata) && has(self.metadata.annotations) && 'kubernetes.io/service-account.name' in self.metadata.annotations) && !(has(self.templateFrom) && self.templateFrom.exists(from, has(from.target) && from.target.matches('^(?i)annotations$')))"
                    type: object
                    x-kubernetes-validations:
                    - message: "deletionPolicy Delete would delete a target that others own: use creationPolicy Owner"
                      rule: >-
                        self.deletionPolicy != 'Delete' || !(self.creationPolicy in ['Merge',
                        'CreateOrMerge', 'None'])
                    - message: deletionPolicy Merge has no target to merge into under creationPolicy None
                      rule: self.deletionPolicy != 'Merge' || self.creationPolicy != 'None'
                    - message: on a Secret, a templateFrom target must be Data, Annotations or Labels
                      rule: >-
                        has(self.manifest) && !(self.manifest.kind == 'Secret' &&
                        self.manifest.apiVersion in ['v1', '/v1']) || !has(self.template) || !has(self.template.templateFrom)
                        || self.template.templateFrom.all(from, !has(from.target) ||
                        from.target.matches('^(?i)(data|annotations|labels)?$'))
                type: object
                x-kubernetes-validations:
                - message: data or dataFrom needs an entry
                  rule: >-
                    has(self.data) && size(self.data) > 0 || has(self.dataFrom) &&
                    size(self.dataFrom) > 0
                - message: each secretKey may appear only once in data
                  rule: "self.target.deletionPolicy != 'Retain' || !has(self.data) || size(self.data.transformMapEntry(i, entry, {entry.secretKey: i})) == size(self.data)"
              namespaceSelector:
                description: >-
                  The empty selector matches everything. Stored in the log, so no field may be
                  skipped or added.
                properties:
                  matchExpressions:
                    items:
                      properties:
                        key:
                          type: string
                        operator:
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                  matchLabels:
                    additionalProperties:
                      type: string
                    type: object
                type: object
              namespaceSelectors:
                items:
                  description: >-
                    The empty selector matches everything. Stored in the log, so no field may be
                    skipped or added.
                  properties:
                    matchExpressions:
                      items:
                        properties:
                          key:
                            type: string
                          operator:
                            enum:
                            - In
                            - NotIn
                            - Exists
                            - DoesNotExist
                            type: string
                          values:
                            items:
                              type: string
                            type: array
                        required:
                        - key
                        - operator
                        type: object
                      type: array
                    matchLabels:
                      additionalProperties:
                        type: string
                      type: object
                  type: object
                type: array
              namespaces:
                items:
                  type: string
                type: array
              refreshTime:
                description: "Has no effect: namespaces and ExternalSecrets are watched."
                type: string
            required:
            - externalSecretSpec
            type: object
          status:
            description: Of both kinds. Each has only its own name field.
            properties:
              conditions:
                items:
                  description: A condition in the form that the `external-secrets.io` kinds use.
                  properties:
                    lastTransitionTime:
                      format: date-time
                      type: string
                    message:
                      type: string
                    reason:
                      type: string
                    status:
                      type: string
                    type:
                      type: string
                  required:
                  - type
                  - status
                  type: object
                type: array
              externalSecretName:
                type: string
              failedNamespaces:
                items:
                  properties:
                    namespace:
                      type: string
                    reason:
                      type: string
                  type: object
                type: array
              provisionedNamespaces:
                items:
                  type: string
                type: array
              pushSecretName:
                type: string
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
  - deprecated: true
    name: v1beta1
    schema:
      openAPIV3Schema:
        type: object
        x-kubernetes-preserve-unknown-fields: true
    served: false
    storage: false
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusterpushsecrets.external-secrets.io
spec:
  group: external-secrets.io
  names:
    categories:
    - external-secrets
    kind: ClusterPushSecret
    listKind: ClusterPushSecretList
    plural: clusterpushsecrets
    singular: clusterpushsecret
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.creationTimestamp
      name: AGE
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A PushSecret for every namespace that any of the selectors chooses.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: A PushSecret for every namespace that any of the selectors chooses.
            properties:
              namespaceSelectors:
                items:
                  description: >-
                    The empty selector matches everything. Stored in the log, so no field may be
                    skipped or added.
                  properties:
                    matchExpressions:
                      items:
                        properties:
                          key:
                            type: string
                          operator:
                            enum:
                            - In
                            - NotIn
                            - Exists
                            - DoesNotExist
                            type: string
                          values:
                            items:
                              type: string
                            type: array
                        required:
                        - key
                        - operator
                        type: object
                      type: array
                    matchLabels:
                      additionalProperties:
                        type: string
                      type: object
                  type: object
                type: array
              pushSecretMetadata:
                properties:
                  annotations:
                    additionalProperties:
                      type: string
                    type: object
                  labels:
                    additionalProperties:
                      type: string
                    type: object
                type: object
              pushSecretName:
                description: The default is this object's name.
                type: string
              pushSecretSpec:
                description: Which values of this cluster go to which stores.
                properties:
                  data:
                    description: >-
                      Single values, pushed to every store. They win over `dataTo` for the same
                      source key.
                    items:
                      properties:
                        conversionStrategy:
                          description: "`ReverseUnicode` turns each `_U<hex>_` in a source key back into its character."
                          enum:
                          - None
                          - ReverseUnicode
                          type: string
                        match:
                          properties:
                            remoteRef:
                              properties:
                                property:
                                  description: Sets one member of the remote secret and leaves the others.
                                  type: string
                                remoteKey:
                                  type: string
                              required:
                              - remoteKey
                              type: object
                            secretKey:
                              description: Empty pushes all keys, as one JSON object.
                              type: string
                          required:
                          - remoteRef
                          type: object
                        metadata:
                          description: Settings of the remote secret, in the provider's own terms.
                          x-kubernetes-preserve-unknown-fields: true
                      required:
                      - match
                      type: object
                    type: array
                  dataTo:
                    description: Sets of values, each for some of the stores.
                    items:
                      properties:
                        conversionStrategy:
                          description: "`ReverseUnicode` turns each `_U<hex>_` in a source key back into its character."
                          enum:
                          - None
                          - ReverseUnicode
                          type: string
                        match:
                          properties:
                            regexp:
                              description: Unanchored, in RE2 syntax. Empty matches every key.
                              type: string
                          type: object
                        metadata:
                          description: Settings of the remote secrets, in the provider's own terms.
                          x-kubernetes-preserve-unknown-fields: true
                        remoteKey:
                          description: >-
                            Bundles the matched keys into one JSON object under this name. Without it, each
                            is pushed by itself.
                          type: string
                        rewrite:
                          description: Turns a source key into its remote key.
                          items:
                            maxProperties: 1
                            minProperties: 1
                            properties:
                              regexp:
                                properties:
                                  source:
                                    type: string
                                  target:
                                    type: string
                                required:
                                - source
                                - target
                                type: object
                              transform:
                                properties:
                                  template:
                                    description: Renders the new key; `.value` is the old one.
                                    type: string
                                required:
                                - template
                                type: object
                            type: object
                          type: array
                        storeRef:
                          description: Which of `secretStoreRefs` this entry is for.
                          properties:
                            kind:
                              enum:
                              - SecretStore
                              - ClusterSecretStore
                              type: string
                            labelSelector:
                              description: >-
                                The empty selector matches everything. Stored in the log, so no field may be
                                skipped or added.
                              properties:
                                matchExpressions:
                                  items:
                                    properties:
                                      key:
                                        type: string
                                      operator:
                                        enum:
                                        - In
                                        - NotIn
                                        - Exists
                                        - DoesNotExist
                                        type: string
                                      values:
                                        items:
                                          type: string
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  type: object
                              type: object
                            name:
                              type: string
                          type: object
                      type: object
                      x-kubernetes-validations:
                      - message: an entry needs a storeRef with a name or a labelSelector
                        rule: >-
                          has(self.storeRef) && (has(self.storeRef.name) ||
                          has(self.storeRef.labelSelector))
                      - message: an entry with remoteKey makes one remote secret, so it has no keys to rewrite
                        rule: "!has(self.remoteKey) || !has(self.rewrite) || size(self.rewrite) == 0"
                    type: array
                  deletionPolicy:
                    default: None
                    description: >-
                      What becomes of a remote value when its entry, its source or the PushSecret
                      goes.
                    enum:
                    - Delete
                    - None
                    type: string
                  refreshInterval:
                    default: 1h0m0s
                    description: A Go duration. Zero turns periodic pushes off.
                    type: string
                  secretStoreRefs:
                    items:
                      description: One store by name, or all that carry some labels.
                      properties:
                        kind:
                          default: SecretStore
                          enum:
                          - SecretStore
                          - ClusterSecretStore
                          type: string
                        labelSelector:
                          description: >-
                            The empty selector matches everything. Stored in the log, so no field may be
                            skipped or added.
                          properties:
                            matchExpressions:
                              items:
                                properties:
                                  key:
                                    type: string
                                  operator:
                                    enum:
                                    - In
                                    - NotIn
                                    - Exists
                                    - DoesNotExist
                                    type: string
                                  values:
                                    items:
                                      type: string
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                            matchLabels:
                              additionalProperties:
                                type: string
                              type: object
                          type: object
                        name:
                          type: string
                      type: object
                    type: array
                  selector:
                    description: Where the values come from.
                    maxProperties: 1
                    minProperties: 1
                    properties:
                      generatorRef:
                        properties:
                          apiVersion:
                            type: string
                          kind:
                            type: string
                          name:
                            type: string
                        required:
                        - kind
                        - name
                        type: object
                      secret:
                        description: >-
                          One Secret by name, or all that carry some labels, in the PushSecret's
                          namespace.
                        properties:
                          name:
                            type: string
                          selector:
                            description: >-
                              The empty selector matches everything. Stored in the log, so no field may be
                              skipped or added.
                            properties:
                              matchExpressions:
                                items:
                                  properties:
                                    key:
                                      type: string
                                    operator:
                                      enum:
                                      - In
                                      - NotIn
                                      - Exists
                                      - DoesNotExist
                                      type: string
                                    values:
                                      items:
                                        type: string
                                      type: array
                                  required:
                                  - key
                                  - operator
                                  type: object
                                type: array
                              matchLabels:
                                additionalProperties:
                                  type: string
                                type: object
                            type: object
                        type: object
                    type: object
                  template:
                    description: Lays rendered keys over the source's before anything is pushed.
                    properties:
                      data:
                        additionalProperties:
                          type: string
                        description: A template for each key. Wins over `templateFrom`.
                        type: object
                      engineVersion:
                        default: v2
                        enum:
                        - v2
                        type: string
                      mergePolicy:
                        default: Replace
                        description: Whether fetched keys stay beside the rendered ones.
                        enum:
                        - Replace
                        - Merge
                        type: string
                      metadata:
                        description: Values are rendered, keys are not.
                        properties:
                          annotations:
                            additionalProperties:
                              type: string
                            type: object
                          finalizers:
                            items:
                              type: string
                            type: array
                          labels:
                            additionalProperties:
                              type: string
                            type: object
                        type: object
                      templateFrom:
                        items:
                          properties:
                            configMap:
                              properties:
                                items:
                                  items:
                                    properties:
                                      key:
                                        type: string
                                      templateAs:
                                        description: Whether an item renders to one value or to a YAML map of them.
                                        enum:
                                        - Values
                                        - KeysAndValues
                                        type: string
                                    required:
                                    - key
                                    type: object
                                  type: array
                                name:
                                  type: string
                              required:
                              - name
                              - items
                              type: object
                            literal:
                              type: string
                            secret:
                              properties:
                                items:
                                  items:
                                    properties:
                                      key:
                                        type: string
                                      templateAs:
                                        description: Whether an item renders to one value or to a YAML map of them.
                                        enum:
                                        - Values
                                        - KeysAndValues
                                        type: string
                                    required:
                                    - key
                                    type: object
                                  type: array
                                name:
                                  type: string
                              required:
                              - name
                              - items
                              type: object
                            target:
                              description: "`Data` (also when empty), `Annotations` or `Labels`; for a generic target, also a path such as `spec.a[0].b`."
                              type: string
                            valuesDecodingStrategy:
                              enum:
                              - Auto
                              - Base64
                              - Base64URL
                              - None
                              type: string
                          type: object
                        type: array
                      type:
                        description: The Secret's type. Empty keeps the current one.
                        type: string
                    type: object
                  updatePolicy:
                    default: Replace
                    description: Whether a remote value that exists is overwritten.
                    enum:
                    - Replace
                    - IfNotExists
                    type: string
                required:
                - secretStoreRefs
                - selector
                type: object
              refreshTime:
                description: "Has no effect: namespaces and PushSecrets are watched."
                type: string
            required:
            - pushSecretSpec
            type: object
          status:
            description: Of both kinds. Each has only its own name field.
            properties:
              conditions:
                items:
                  description: A condition in the form that the `external-secrets.io` kinds use.
                  properties:
                    lastTransitionTime:
                      format: date-time
                      type: string
                    message:
                      type: string
                    reason:
                      type: string
                    status:
                      type: string
                    type:
                      type: string
                  required:
                  - type
                  - status
                  type: object
                type: array
              externalSecretName:
                type: string
              failedNamespaces:
                items:
                  properties:
                    namespace:
                      type: string
                    reason:
                      type: string
                  type: object
                type: array
              provisionedNamespaces:
                items:
                  type: string
                type: array
              pushSecretName:
                type: string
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
  name: acraccesstokens.generators.external-secrets.io
spec:
  group: generators.external-secrets.io
  names:
    categories:
    - external-secrets
    - external-secrets-generators
    kind: ACRAccessToken
    listKind: ACRAccessTokenList
    plural: acraccesstokens
    singular: acraccesstoken
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A token for Azure Container Registry.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: A token for Azure Container Registry.
            type: object
            x-kubernetes-preserve-unknown-fields: true
        type: object
    served: true
    storage: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: ecrauthorizationtokens.generators.external-secrets.io
spec:
  group: generators.external-secrets.io
  names:
    categories:
    - external-secrets
    - external-secrets-generators
    kind: ECRAuthorizationToken
    listKind: ECRAuthorizationTokenList
    plural: ecrauthorizationtokens
    singular: ecrauthorizationtoken
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A login for Amazon ECR.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: A login for Amazon ECR.
            type: object
            x-kubernetes-preserve-unknown-fields: true
        type: object
    served: true
    storage: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: fakes.generators.external-secrets.io
spec:
  group: generators.external-secrets.io
  names:
    categories:
    - external-secrets
    - external-secrets-generators
    kind: Fake
    listKind: FakeList
    plural: fakes
    singular: fake
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Fixed values, for tests.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: Fixed values, for tests.
            properties:
              controller:
                description: >-
                  The controller class that serves this generator's users. Empty means every
                  class.
                type: string
              data:
                additionalProperties:
                  type: string
                type: object
            type: object
        type: object
    served: true
    storage: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: gcraccesstokens.generators.external-secrets.io
spec:
  group: generators.external-secrets.io
  names:
    categories:
    - external-secrets
    - external-secrets-generators
    kind: GCRAccessToken
    listKind: GCRAccessTokenList
    plural: gcraccesstokens
    singular: gcraccesstoken
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A token for Google's container registries.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: A token for Google's container registries.
            type: object
            x-kubernetes-preserve-unknown-fields: true
        type: object
    served: true
    storage: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: githubaccesstokens.generators.external-secrets.io
spec:
  group: generators.external-secrets.io
  names:
    categories:
    - external-secrets
    - external-secrets-generators
    kind: GithubAccessToken
    listKind: GithubAccessTokenList
    plural: githubaccesstokens
    singular: githubaccesstoken
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: An installation token of a GitHub App.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: An installation token of a GitHub App.
            type: object
            x-kubernetes-preserve-unknown-fields: true
        type: object
    served: true
    storage: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: mfas.generators.external-secrets.io
spec:
  group: generators.external-secrets.io
  names:
    categories:
    - external-secrets
    - external-secrets-generators
    kind: MFA
    listKind: MFAList
    plural: mfas
    singular: mfa
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A time-based one-time password.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: A time-based one-time password.
            type: object
            x-kubernetes-preserve-unknown-fields: true
        type: object
    served: true
    storage: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: passwords.generators.external-secrets.io
spec:
  group: generators.external-secrets.io
  names:
    categories:
    - external-secrets
    - external-secrets-generators
    kind: Password
    listKind: PasswordList
    plural: passwords
    singular: password
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Random passwords.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: Random passwords.
            properties:
              allowRepeat:
                description: Whether a character may appear more than once.
                type: boolean
              digits:
                description: The exact number of digits. The default is a quarter of the length.
                minimum: 0
                type: integer
              encoding:
                enum:
                - raw
                - hex
                - base32
                - base64
                - base64url
                type: string
              length:
                default: 24
                description: In characters, before any encoding. Zero means 24.
                minimum: 0
                type: integer
              noUpper:
                type: boolean
              secretKeys:
                description: One password is made for each. The default is `password`.
                items:
                  type: string
                type: array
              symbolCharacters:
                type: string
              symbols:
                description: The exact number of symbols. The default is a quarter of the length.
                minimum: 0
                type: integer
            type: object
        type: object
    served: true
    storage: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: sshkeys.generators.external-secrets.io
spec:
  group: generators.external-secrets.io
  names:
    categories:
    - external-secrets
    - external-secrets-generators
    kind: SSHKey
    listKind: SSHKeyList
    plural: sshkeys
    singular: sshkey
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: An SSH key pair in OpenSSH's formats.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: An SSH key pair in OpenSSH's formats.
            properties:
              comment:
                type: string
              keySize:
                description: "In bits: 2048 (the default), 3072, 4096 or 8192 for rsa; 256 (the default), 384 or 521 for ecdsa."
                minimum: 0
                type: integer
              keyType:
                enum:
                - rsa
                - ecdsa
                - ed25519
                type: string
            type: object
        type: object
    served: true
    storage: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: stssessiontokens.generators.external-secrets.io
spec:
  group: generators.external-secrets.io
  names:
    categories:
    - external-secrets
    - external-secrets-generators
    kind: STSSessionToken
    listKind: STSSessionTokenList
    plural: stssessiontokens
    singular: stssessiontoken
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Temporary AWS credentials.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: Temporary AWS credentials.
            type: object
            x-kubernetes-preserve-unknown-fields: true
        type: object
    served: true
    storage: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: uuids.generators.external-secrets.io
spec:
  group: generators.external-secrets.io
  names:
    categories:
    - external-secrets
    - external-secrets-generators
    kind: UUID
    listKind: UUIDList
    plural: uuids
    singular: uuid
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A random UUID.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: A random UUID.
            type: object
            x-kubernetes-preserve-unknown-fields: true
        type: object
    served: true
    storage: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: vaultdynamicsecrets.generators.external-secrets.io
spec:
  group: generators.external-secrets.io
  names:
    categories:
    - external-secrets
    - external-secrets-generators
    kind: VaultDynamicSecret
    listKind: VaultDynamicSecretList
    plural: vaultdynamicsecrets
    singular: vaultdynamicsecret
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: What a path in Vault answers.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: What a path in Vault answers.
            type: object
            x-kubernetes-preserve-unknown-fields: true
        type: object
    served: true
    storage: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: webhooks.generators.external-secrets.io
spec:
  group: generators.external-secrets.io
  names:
    categories:
    - external-secrets
    - external-secrets-generators
    kind: Webhook
    listKind: WebhookList
    plural: webhooks
    singular: webhook
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: What an HTTP service answers.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: What an HTTP service answers.
            type: object
            x-kubernetes-preserve-unknown-fields: true
        type: object
    served: true
    storage: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clustergenerators.generators.external-secrets.io
spec:
  group: generators.external-secrets.io
  names:
    categories:
    - external-secrets
    - external-secrets-generators
    kind: ClusterGenerator
    listKind: ClusterGeneratorList
    plural: clustergenerators
    singular: clustergenerator
  scope: Cluster
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          A generator that any namespace may use. Its references point into the user's
          namespace.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: >-
              A generator that any namespace may use. Its references point into the user's
              namespace.
            properties:
              generator:
                description: That kind's spec, under a field such as `passwordSpec`.
                maxProperties: 1
                minProperties: 1
                type: object
                x-kubernetes-preserve-unknown-fields: true
              kind:
                type: string
            required:
            - kind
            - generator
            type: object
        type: object
    served: true
    storage: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: generatorstates.generators.external-secrets.io
spec:
  group: generators.external-secrets.io
  names:
    categories:
    - external-secrets
    - external-secrets-generators
    kind: GeneratorState
    listKind: GeneratorStateList
    plural: generatorstates
    shortNames:
    - gs
    singular: generatorstate
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.state.expires
      name: Expires
      type: string
    - jsonPath: .spec.garbageCollectionDeadline
      name: GC Deadline
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          Something that a generator made at a provider, and that is revoked when it is
          no longer used.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: >-
              Something that a generator made at a provider, and that is revoked when it is
              no longer used.
            properties:
              garbageCollectionDeadline:
                description: When it will be revoked. Absent while it is in use.
                format: date-time
                type: string
              resource:
                description: The generator, as far as revoking needs it.
                x-kubernetes-preserve-unknown-fields: true
              state:
                x-kubernetes-preserve-unknown-fields: true
            type: object
        type: object
        x-kubernetes-preserve-unknown-fields: true
    served: true
    storage: true
