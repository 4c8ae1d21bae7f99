# ahse on local patch features, for flattened square images.
extends: ahse
encoders: [patches, feature-priority]
