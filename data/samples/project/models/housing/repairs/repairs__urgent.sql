{{ config(materialized='ephemeral') }}

select
    *
from {{ ref('repairs__requests') }}
where escalated_at is not null
