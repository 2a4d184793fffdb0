select
    school_name,
    gender,
    attendance_rate
from {{ ref('attendance__returns') }}
