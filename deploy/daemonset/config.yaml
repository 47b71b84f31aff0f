# Every key is optional. Check an edit with `spillway check-config config.yaml`.
apiVersion: spillway.dev/v1alpha1
kind: Config
