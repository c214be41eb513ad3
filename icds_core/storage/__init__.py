"""Places that hold files: folders on a disk or a shared mount, and prefixes in S3-compatible storage."""
