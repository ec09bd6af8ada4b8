# Health checks for Argo CD:  kubectl -n argocd patch configmap argocd-cm --patch-file deploy/argocd-cm.yaml
#
# An object is Progressing until its status is about its present spec, so a sync wave waits for the new Secret.
data:
  resource.customizations: |
    external-secrets.io/*:
      health.lua: &condition |
        local status = obj.status or {}
        for _, condition in ipairs(status.conditions or {}) do
          if condition.type == "Ready" or condition.type == "Synced" then
            if condition.status == "False" then
              return { status = "Degraded", message = condition.message }
            end
            -- Upstream's CRDs prune observedGeneration, but syncedResourceVersion starts with the generation.
            local seen = condition.observedGeneration or status.observedGeneration
              or tonumber(string.match(status.syncedResourceVersion or "", "^%d+") or "")
            local once = obj.spec ~= nil and obj.spec.refreshPolicy == "CreatedOnce"
            if condition.status == "True" and (seen == nil or once or seen >= obj.metadata.generation) then
              return { status = "Healthy", message = condition.message }
            end
          end
        end
        return { status = "Progressing", message = "waiting for bursar" }
    trust.cert-manager.io/Bundle:
      health.lua: *condition
    config.supervisor.pinniped.dev/FederationDomain:
      health.lua: *condition
