# Only the cgroups that /etc/spillway/pods names are ever signalled. Edits apply at once.
# Every key is optional: see /usr/share/doc/spillway/config-reference.md.
apiVersion: spillway.dev/v1alpha1
kind: Config
eviction:
  dryRun: false
  pluginDirs: [/var/lib/spillway/plugins]
