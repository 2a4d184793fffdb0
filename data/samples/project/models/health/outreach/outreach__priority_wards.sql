select
    ward_code,
    ward_name,
    referrals
from {{ ref('outreach__by_ward') }}
where referrals > 10
